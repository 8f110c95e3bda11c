// RUN: bcast-opt %s --split-input-file --verify-diagnostics -p bcast-split-variants

// A scalar has one element.
// expected-error @+1 {{'x' is a scalar, not [*]}}
func.func @f(%x: tensor<*xf32> {bcast.name = "x", bcast.scalar}, %a: tensor<*xf32> {bcast.name = "a", bcast.view = {source = "x", kind = "split", parts = 2, part = 0, axis = 0}}) -> tensor<*xf32> {
  func.return %a : tensor<*xf32>
}

// -----

// A scalar has no axes to view.
// expected-error @+1 {{'a' cannot be derived from 'x' in that way}}
func.func @f(%x: tensor<f32> {bcast.name = "x", bcast.scalar}, %a: tensor<*xf32> {bcast.name = "a", bcast.view = {source = "x", kind = "split", parts = 2, part = 0, axis = 0}}) -> tensor<*xf32> {
  func.return %a : tensor<*xf32>
}

// -----

// No rank has this axis.
// expected-error @+1 {{'a' cannot be derived from 'x' in that way}}
func.func @f(%x: tensor<*xf32> {bcast.name = "x", bcast.viewed}, %a: tensor<*xf32> {bcast.name = "a", bcast.view = {source = "x", kind = "split", parts = 2, part = 0, axis = 8}}) -> tensor<*xf32> {
  func.return %a : tensor<*xf32>
}

// -----

// A mode is no axis.
// expected-error @+1 {{'a' cannot be derived from 'x' in that way}}
func.func @f(%x: tensor<*xf32> {bcast.name = "x", bcast.viewed}, %m: i64 {bcast.name = "m", bcast.choices = ["a"]}, %a: tensor<*xf32> {bcast.name = "a", bcast.view = {source = "x", kind = "split", parts = 2, part = 0, axis = "m"}}) -> tensor<*xf32> {
  func.return %a : tensor<*xf32>
}

// -----

// Too many parts.
// expected-error @+1 {{'a' has a malformed 'bcast.view'}}
func.func @f(%x: tensor<*xf32> {bcast.name = "x", bcast.viewed}, %a: tensor<*xf32> {bcast.name = "a", bcast.view = {source = "x", kind = "split", parts = 17, part = 0, axis = 0}}) -> tensor<*xf32> {
  func.return %a : tensor<*xf32>
}
