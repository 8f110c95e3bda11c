// RUN: bcast-opt %s --split-input-file --verify-diagnostics -p bcast-expand | FileCheck %s
// A second run changes nothing.
// RUN: bcast-opt %s --split-input-file --verify-diagnostics -p bcast-expand,bcast-expand | FileCheck %s

// An expansion is one chain, and its constants stand outside it.
// CHECK-LABEL: func.func @one_chain
// CHECK:         arith.constant -1.0
// CHECK:         bcast.fused {{.*}}expands = "sigmoid"
// CHECK-NOT:     arith.constant
// CHECK:           bcast.exp
// CHECK:           bcast.div
// CHECK:           %[[Y:.*]] = bcast.where
// CHECK-NEXT:      bcast.yield %[[Y]]
func.func @one_chain(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = bcast.sigmoid %x : tensor<8xf32>
  func.return %0 : tensor<8xf32>
}

// -----

// Must stay as it is: the chip has the instruction.
// CHECK-LABEL: func.func @has_an_instruction
// CHECK-NOT:     bcast.fused
// CHECK:         bcast.exp
func.func @has_an_instruction(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = bcast.exp %x : tensor<8xf32>
  func.return %0 : tensor<8xf32>
}

// -----

// A narrow type is widened, and rounded once at the end.
// CHECK-LABEL: func.func @narrow
// CHECK:         bcast.fused {{.*}}expands = "tanh"
// CHECK-NEXT:      bcast.cast {{.*}}tensor<8xf32>
// CHECK-NOT:       bcast.cast
// CHECK:           bcast.cast {{.*}}tensor<8xf16>
// CHECK-NEXT:      bcast.yield
func.func @narrow(%x: tensor<8xf16>) -> tensor<8xf16> {
  %0 = bcast.tanh %x : tensor<8xf16>
  func.return %0 : tensor<8xf16>
}

// -----

// One instruction needs no chain.
// CHECK-LABEL: func.func @square
// CHECK-NOT:     bcast.fused
// CHECK:         bcast.mul %[[X:[a-z0-9_]+]], %[[X]]
func.func @square(%x: tensor<8xf32>) -> tensor<8xf32> {
  %two = arith.constant 2.0 : f32
  %0 = bcast.pow %x, %two : (tensor<8xf32>, f32) -> tensor<8xf32>
  func.return %0 : tensor<8xf32>
}

// -----

// The logarithm of a constant base is taken at compile time.
// CHECK-LABEL: func.func @constant_base
// CHECK-NOT:     bcast.div
// CHECK-NOT:     bcast.log
// CHECK:         func.return
func.func @constant_base(%x: tensor<8xf32>) -> tensor<8xf32> {
  %ten = arith.constant 10.0 : f32
  %0 = bcast.pow %ten, %x : (f32, tensor<8xf32>) -> tensor<8xf32>
  func.return %0 : tensor<8xf32>
}

// -----

// Only a division of the formula's own that feeds a rounding pays for being exact.
// CHECK-LABEL: func.func @exact_division
// CHECK:         bcast.div_exact
// CHECK-NOT:     bcast.div_exact
// CHECK:         func.return
func.func @exact_division(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %0 = bcast.div %x, %y : tensor<8xf32>
  %1 = bcast.sigmoid %0 : tensor<8xf32>
  %2 = bcast.floor %1 : tensor<8xf32>
  %3 = bcast.div %2, %y : tensor<8xf32>
  func.return %3 : tensor<8xf32>
}

// -----

// Must refuse: without register chains, this target has nothing to build it from.
builtin.module attributes {bcast.target = {register_chains = false}} {
  func.func @no_registers(%x: tensor<8xf32>) -> tensor<8xf32> {
    // expected-error @below {{ascend950 cannot compute 'tanh': it has no 'lt' on f32}}
    %0 = bcast.tanh %x : tensor<8xf32>
    func.return %0 : tensor<8xf32>
  }
}
