// RUN: %roundtrip

// One type stands for the operands and the result when all agree.
// CHECK-LABEL: func.func @types
// CHECK-NEXT:    %sum = bcast.add %a, %b : (tensor<4x1xf32>, tensor<8xf32>) -> tensor<4x8xf32>
// CHECK-NEXT:    %root = bcast.sqrt %sum : tensor<4x8xf32>
// CHECK-NEXT:    %y = bcast.mul %k, %root : (f32, tensor<4x8xf32>) -> tensor<4x8xf32>
func.func @types(%a: tensor<4x1xf32>, %b: tensor<8xf32>, %k: f32) -> tensor<4x8xf32> {
  %sum = bcast.add %a, %b : (tensor<4x1xf32>, tensor<8xf32>) -> tensor<4x8xf32>
  %root = bcast.sqrt %sum : (tensor<4x8xf32>) -> tensor<4x8xf32>
  %y = bcast.mul %k, %root : (f32, tensor<4x8xf32>) -> tensor<4x8xf32>
  func.return %y : tensor<4x8xf32>
}

// Each pair of extents: 1, a number, and dynamic. Shapes align at their last axis.
// CHECK-LABEL: func.func @broadcasting
// CHECK-NEXT:    bcast.sub %a, %b : ({{.*}}) -> tensor<1x5x?x3x3x3x?x7x?xf32>
// CHECK-NEXT:    bcast.div %c, %a : ({{.*}}) -> tensor<*xf32>
func.func @broadcasting(
    %a: tensor<1x1x1x3x3x3x?x?x?xf32>, %b: tensor<5x?x1x3x?x1x7x?xf32>, %c: tensor<*xf32>) {
  %0 = bcast.sub %a, %b
      : (tensor<1x1x1x3x3x3x?x?x?xf32>, tensor<5x?x1x3x?x1x7x?xf32>) -> tensor<1x5x?x3x3x3x?x7x?xf32>
  %1 = bcast.div %c, %a : (tensor<*xf32>, tensor<1x1x1x3x3x3x?x?x?xf32>) -> tensor<*xf32>
  func.return
}

// CHECK-LABEL: func.func @shapes
// CHECK-NEXT:    %wide = bcast.broadcast %x : tensor<8xf32> to tensor<4x8xf32>
// CHECK-NEXT:    %seen = bcast.view %x strides [0, 1] : tensor<8xf32> to tensor<4x8xf32>
// CHECK-NEXT:    %k = bcast.extract %one : tensor<1x1xf32> to f32
// CHECK-NEXT:    %all = bcast.splat %k : (f32) -> tensor<4x8xf32>
func.func @shapes(%x: tensor<8xf32>, %one: tensor<1x1xf32>) {
  %wide = bcast.broadcast %x : tensor<8xf32> to tensor<4x8xf32>
  %seen = bcast.view %x strides [0, 1] : tensor<8xf32> to tensor<4x8xf32>
  %k = bcast.extract %one : tensor<1x1xf32> to f32
  %all = bcast.splat %k : (f32) -> tensor<4x8xf32>
  func.return
}

// CHECK-LABEL: func.func @steps
// CHECK-NEXT:    %sum = bcast.mul_add %a, %b, %a {overwrites = 1 : i64} : tensor<8xf32>
// CHECK-NEXT:    %y, %z = bcast.fused -> tensor<8xf32>, tensor<8xf32> {
// CHECK-NEXT:      %minus = bcast.neg %sum : tensor<8xf32>
// CHECK-NEXT:      %power = bcast.exp %minus : tensor<8xf32>
// CHECK-NEXT:      bcast.yield %minus, %power : tensor<8xf32>, tensor<8xf32>
func.func @steps(%a: tensor<8xf32>, %b: tensor<8xf32>) {
  %sum = bcast.mul_add %a, %b, %a {overwrites = 1} : tensor<8xf32>
  %y, %z = bcast.fused -> tensor<8xf32>, tensor<8xf32> {
    %minus = bcast.neg %sum : tensor<8xf32>
    %power = bcast.exp %minus : tensor<8xf32>
    bcast.yield %minus, %power : tensor<8xf32>, tensor<8xf32>
  }
  func.return
}
