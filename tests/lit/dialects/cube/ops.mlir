// RUN: %roundtrip

func.func @f(%a: !ub.gm<f8E5M2>, %sa: !ub.gm<f8E8M0FNU>, %y: !ub.gm<bf16>, %i: index, %first: i1) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %k0 = arith.muli %i, %c64 : index
  %image = ub.tile : !cube.image<2x64x128xf8E5M2>
  %scales = ub.tile : !cube.scales<2x64x4xf8E8M0FNU>
  %left = ub.tile : !cube.left<64x64xf8E5M2, scaled>
  %right = ub.tile : !cube.right<64x64xf8E5M2, scaled>
  %sums = ub.tile : !cube.accumulator<2x64x64xf32>
  %rows = ub.tile : !ub.tile<2048xf32>
  // CHECK: ub.tile : !cube.left<32x64xi8, transposed>
  %turned = ub.tile : !cube.left<32x64xi8, transposed>
  // CHECK: ub.tile : !cube.accumulator<32x16xi32, rows by 32>
  %wide = ub.tile : !cube.accumulator<32x16xi32, rows by 32>

  // CHECK: cube.copy_in %a[%i] stride %i to %image[%i, %c0] size [%i, %i] {pad = "columns"} : !cube.image<2x64x128xf8E5M2>
  cube.copy_in %a[%i] stride %i to %image[%i, %c0] size [%i, %i] {pad = "columns"} : !cube.image<2x64x128xf8E5M2>
  // CHECK: cube.copy_scales %sa[%k0] stride %c64 to %scales[%i] size [%i, %i] {transposed} : !cube.scales<2x64x4xf8E8M0FNU>
  cube.copy_scales %sa[%k0] stride %c64 to %scales[%i] size [%i, %i] {transposed} : !cube.scales<2x64x4xf8E8M0FNU>
  // CHECK: cube.clear %scales : !cube.scales<2x64x4xf8E8M0FNU>
  cube.clear %scales : !cube.scales<2x64x4xf8E8M0FNU>
  // CHECK: cube.load %image[%i] scales %scales at [%c0, %k0] size [%i, %c64] to %left : !cube.image<2x64x128xf8E5M2>, !cube.scales<2x64x4xf8E8M0FNU> -> !cube.left<64x64xf8E5M2, scaled>
  cube.load %image[%i] scales %scales at [%c0, %k0] size [%i, %c64] to %left : !cube.image<2x64x128xf8E5M2>, !cube.scales<2x64x4xf8E8M0FNU> -> !cube.left<64x64xf8E5M2, scaled>
  // CHECK: cube.mmad %left, %right to %sums[%i, %c0] size [%i, %i, %c64] first %first
  cube.mmad %left, %right to %sums[%i, %c0] size [%i, %i, %c64] first %first : !cube.left<64x64xf8E5M2, scaled>, !cube.right<64x64xf8E5M2, scaled> -> !cube.accumulator<2x64x64xf32>
  // CHECK: cube.store %sums[%i, %c0, %c0] of %i size [%i, %i] to %y[%i] stride %c64 : !cube.accumulator<2x64x64xf32> -> !ub.gm<bf16>
  cube.store %sums[%i, %c0, %c0] of %i size [%i, %i] to %y[%i] stride %c64 : !cube.accumulator<2x64x64xf32> -> !ub.gm<bf16>
  // CHECK: cube.hand_over %sums[%i, %c0, %c0] of %c64 size [%c64, %c64] to %rows pitch %c64
  cube.hand_over %sums[%i, %c0, %c0] of %c64 size [%c64, %c64] to %rows pitch %c64 : !cube.accumulator<2x64x64xf32> -> !ub.tile<2048xf32>
  // CHECK: %half = cube.half
  %half = cube.half
  func.return
}
