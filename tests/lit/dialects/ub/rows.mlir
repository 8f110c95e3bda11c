// RUN: %roundtrip

// CHECK-LABEL: func.func @rows
// CHECK:         ub.bypass_cache %gm : !ub.gm<f32>
// CHECK-NEXT:    %bias = ub.tile kept if %flag : !ub.tile<64xf32>
// CHECK:         ub.copy_in %gm[%n] to %x count %c37 rows %n stride %c37 pitch %c40 : !ub.tile<256xf32>
// CHECK-NEXT:    ub.nddma %gm[%n] sizes [%n, %c37] strides [%c1, %c1] to %x pitch %c40 : !ub.tile<256xf32>
// CHECK:           ub.for_rows %n {
// CHECK-NEXT:        %s = ub.load_splat %bias pitch %c1 : !ub.tile<64xf32> -> vector<64xf32>
// CHECK-NEXT:        ub.for_lanes %c37 {
// CHECK-NEXT:          %in = ub.load %x pitch %c40 : !ub.tile<256xf32> -> vector<64xf32>
// CHECK:               ub.store %sum, %x pitch %c40 : vector<64xf32> -> !ub.tile<256xf32>
// CHECK:         ub.copy_out %x to %gm[%n] count %c37 rows %n stride %c37 pitch %c40 : !ub.tile<256xf32>
func.func @rows(%gm: !ub.gm<f32>, %n: index, %flag: i1) {
  %c1 = arith.constant 1 : index
  %c37 = arith.constant 37 : index
  %c40 = arith.constant 40 : index
  ub.bypass_cache %gm : !ub.gm<f32>
  %bias = ub.tile kept if %flag : !ub.tile<64xf32>
  %x = ub.tile : !ub.tile<256xf32>
  ub.copy_in %gm[%n] to %x count %c37 rows %n stride %c37 pitch %c40 : !ub.tile<256xf32>
  ub.nddma %gm[%n] sizes [%n, %c37] strides [%c1, %c1] to %x pitch %c40 : !ub.tile<256xf32>
  ub.vector_function {
    ub.for_rows %n {
      %s = ub.load_splat %bias pitch %c1 : !ub.tile<64xf32> -> vector<64xf32>
      ub.for_lanes %c37 {
        %in = ub.load %x pitch %c40 : !ub.tile<256xf32> -> vector<64xf32>
        %sum = bcast.add %in, %s : vector<64xf32>
        ub.store %sum, %x pitch %c40 : vector<64xf32> -> !ub.tile<256xf32>
      }
    }
  }
  ub.copy_out %x to %gm[%n] count %c37 rows %n stride %c37 pitch %c40 : !ub.tile<256xf32>
  func.return
}
