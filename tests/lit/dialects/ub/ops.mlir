// RUN: %roundtrip

// CHECK-LABEL: func.func @storage
// CHECK-NEXT:    %b0 = ub.buffer 256 bytes
// CHECK-NEXT:    %b1 = ub.buffer 512 bytes {versions = 2 : i64, address = 256 : i64}
// CHECK-NEXT:    %loose = ub.tile : !ub.tile<64xf32>
// CHECK-NEXT:    %x = ub.tile in %b1 : !ub.tile<64xf32>
// CHECK-NEXT:    %current = ub.version %x[%slot] : !ub.tile<64xf32>
func.func @storage(%slot: index) {
  %b0 = ub.buffer 256 bytes
  %b1 = ub.buffer 512 bytes {versions = 2 : i64, address = 256 : i64}
  %loose = ub.tile : !ub.tile<64xf32>
  %x = ub.tile in %b1 : !ub.tile<64xf32>
  %current = ub.version %x[%slot] : !ub.tile<64xf32>
  func.return
}

// -----

// CHECK-LABEL: func.func @copies
// CHECK-NEXT:    %k = ub.read_scalar %gm : f32
// CHECK-NEXT:    ub.copy_in %gm[%at] to %x count %n : !ub.tile<64xf32>
// CHECK-NEXT:    ub.nddma %gm[%at] sizes [%n, %n] strides [%at, %at] to %x : !ub.tile<64xf32>
// CHECK-NEXT:    ub.nddma %gm[%at] sizes [%n] strides [%at] to %x at %at : !ub.tile<64xf32>
// CHECK-NEXT:    ub.copy_out %x to %gm[%at] count %n : !ub.tile<64xf32>
func.func @copies(%gm: !ub.gm<f32>, %x: !ub.tile<64xf32>, %at: index, %n: index) {
  %k = ub.read_scalar %gm : f32
  ub.copy_in %gm[%at] to %x count %n : !ub.tile<64xf32>
  ub.nddma %gm[%at] sizes [%n, %n] strides [%at, %at] to %x : !ub.tile<64xf32>
  ub.nddma %gm[%at] sizes [%n] strides [%at] to %x at %at : !ub.tile<64xf32>
  ub.copy_out %x to %gm[%at] count %n : !ub.tile<64xf32>
  func.return
}

// -----

// CHECK-LABEL: func.func @vector_work
// CHECK-NEXT:    ub.compute "mul" %x, %k to %y count %n : (!ub.tile<64xf32>, f32) -> !ub.tile<64xf32>
// CHECK-NEXT:    ub.compute "mul_add" %x, %x, %y to %y count %n overwrites 2 : (!ub.tile<64xf32>, !ub.tile<64xf32>, !ub.tile<64xf32>) -> !ub.tile<64xf32>
// CHECK-NEXT:    ub.vector_function {
// CHECK-NEXT:      %all = bcast.splat %k : (f32) -> vector<64xf32>
// CHECK-NEXT:      ub.for_lanes %n {
// CHECK-NEXT:        %in = ub.load %x : !ub.tile<64xf32> -> vector<64xf32>
// CHECK-NEXT:        %out = bcast.div %all, %in : vector<64xf32>
// CHECK-NEXT:        ub.memory_barrier
// CHECK-NEXT:        ub.store %out, %y : vector<64xf32> -> !ub.tile<64xf32>
// CHECK-NEXT:      }
// CHECK-NEXT:    }
func.func @vector_work(%x: !ub.tile<64xf32>, %y: !ub.tile<64xf32>, %k: f32, %n: index) {
  ub.compute "mul" %x, %k to %y count %n : (!ub.tile<64xf32>, f32) -> !ub.tile<64xf32>
  ub.compute "mul_add" %x, %x, %y to %y count %n overwrites 2 : (!ub.tile<64xf32>, !ub.tile<64xf32>, !ub.tile<64xf32>) -> !ub.tile<64xf32>
  ub.vector_function {
    %all = bcast.splat %k : (f32) -> vector<64xf32>
    ub.for_lanes %n {
      %in = ub.load %x : !ub.tile<64xf32> -> vector<64xf32>
      %out = bcast.div %all, %in : vector<64xf32>
      ub.memory_barrier
      ub.store %out, %y : vector<64xf32> -> !ub.tile<64xf32>
    }
  }
  func.return
}

// -----

// CHECK-LABEL: func.func @kernel
// CHECK-NEXT:    %core = ub.core_index
func.func @kernel(%x: !ub.gm<f32>) attributes {ub.kernel} {
  %core = ub.core_index
  func.return
}

// CHECK-LABEL: func.func @host
// CHECK-NEXT:    %cores = ub.core_count
// CHECK-NEXT:    ub.launch @kernel on %cores (%x) : !ub.gm<f32>
func.func @host(%x: !ub.gm<f32>) {
  %cores = ub.core_count
  ub.launch @kernel on %cores (%x) : !ub.gm<f32>
  func.return
}
