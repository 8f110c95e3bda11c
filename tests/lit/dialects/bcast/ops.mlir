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
