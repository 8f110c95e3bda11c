// RUN: bcast-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<8xf32>) {
  // expected-error @+1 {{expected 2 operands, found 1}}
  %y = bcast.add %x : tensor<8xf32>
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>, %k: f64) {
  // expected-error @+1 {{expected one element type, found f32, f64}}
  %y = bcast.mul %x, %k : (tensor<8xf32>, f64) -> tensor<8xf32>
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>, %w: tensor<3xf32>) {
  // expected-error @+1 {{on axis 0, 'operand 1' has extent 3 and 'operand 0' has extent 8}}
  %y = bcast.add %x, %w : (tensor<8xf32>, tensor<3xf32>) -> tensor<8xf32>
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @+1 {{expected result type tensor<8xf32>, found tensor<2x8xf32>}}
  %y = bcast.neg %x : (tensor<8xf32>) -> tensor<2x8xf32>
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>, %r: vector<64xf32>) {
  // expected-error @+1 {{a register combines only with scalars and registers}}
  %y = bcast.add %x, %r : (tensor<8xf32>, vector<64xf32>) -> tensor<8xf32>
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @+1 {{'overwrites' must name an operand of a fused instruction}}
  %y = bcast.add %x, %x {overwrites = 0} : tensor<8xf32>
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @+1 {{expected a scalar operand}}
  %y = bcast.splat %x : tensor<8xf32>
  func.return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{does not stretch to tensor<8xf32>}}
  %y = bcast.broadcast %x : tensor<4x8xf32> to tensor<8xf32>
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @+1 {{expected 2 strides}}
  %y = bcast.view %x strides [1] : tensor<8xf32> to tensor<2x4xf32>
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @+1 {{the view reaches element 8}}
  %y = bcast.view %x strides [5, 1] : tensor<8xf32> to tensor<2x4xf32>
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @+1 {{expected a one-element tensor}}
  %y = bcast.extract %x : tensor<8xf32> to f32
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @+1 {{a chain yields only values that it computes}}
  %y = bcast.fused -> tensor<8xf32> {
    bcast.yield %x : tensor<8xf32>
  }
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @+1 {{a chain holds only plain primitives}}
  %y = bcast.fused -> tensor<8xf32> {
    %0 = bcast.mul_add %x, %x, %x {overwrites = 2} : tensor<8xf32>
    bcast.yield %0 : tensor<8xf32>
  }
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @+1 {{the yielded types differ from the result types}}
  %y = bcast.fused -> tensor<4xf32> {
    %0 = bcast.neg %x : tensor<8xf32>
    bcast.yield %0 : tensor<8xf32>
  }
  func.return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @+1 {{uses a value before its definition}}
  %y = bcast.neg %later : tensor<8xf32>
  %later = bcast.neg %x : tensor<8xf32>
  func.return
}
