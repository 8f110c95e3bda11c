// RUN: bcast-opt %s -p bcast-contract | FileCheck %s

// CHECK-LABEL: func.func @forbidden
// CHECK-NOT:     mul_add
func.func @forbidden(%x: tensor<8xf32>) -> tensor<8xf32> attributes {bcast.no_contraction} {
  %0 = bcast.mul %x, %x : tensor<8xf32>
  %1 = bcast.add %0, %x : tensor<8xf32>
  func.return %1 : tensor<8xf32>
}

// CHECK-LABEL: func.func @allowed
// CHECK:         mul_add
func.func @allowed(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = bcast.mul %x, %x : tensor<8xf32>
  %1 = bcast.add %0, %x : tensor<8xf32>
  func.return %1 : tensor<8xf32>
}
