func.func @rms_norm(%x: tensor<4096x1024xf32>, %gamma: tensor<1024xf32>) -> (tensor<4096x1024xf32>)
    attributes {hacc.entry, hacc.function_kind = #hacc.function_kind<DEVICE>} {
  %e = tensor.empty() : tensor<4096x1024xf32>
  %r = tensor.empty() : tensor<4096xf32>
  %c_zero = arith.constant 0.0 : f32
  %c_width = arith.constant 1024.0 : f32
  %c_eps = arith.constant 1.0e-06 : f32
  %zeros = linalg.fill ins(%c_zero : f32) outs(%r : tensor<4096xf32>) -> tensor<4096xf32>
  %square = linalg.elemwise_binary {fun = #linalg.binary_fn<mul>} ins(%x, %x : tensor<4096x1024xf32>, tensor<4096x1024xf32>) outs(%e : tensor<4096x1024xf32>) -> tensor<4096x1024xf32>
  %sum = linalg.reduce ins(%square : tensor<4096x1024xf32>) outs(%zeros : tensor<4096xf32>) dimensions = [1]
    (%sum_term: f32, %sum_so_far: f32) {
      %sum_next = arith.addf %sum_term, %sum_so_far : f32
      linalg.yield %sum_next : f32
    }
  %mean = linalg.elemwise_binary {fun = #linalg.binary_fn<div>} ins(%sum, %c_width : tensor<4096xf32>, f32) outs(%r : tensor<4096xf32>) -> tensor<4096xf32>
  %padded = linalg.elemwise_binary {fun = #linalg.binary_fn<add>} ins(%mean, %c_eps : tensor<4096xf32>, f32) outs(%r : tensor<4096xf32>) -> tensor<4096xf32>
  %rms = hfusion.elemwise_unary {fun = #hfusion.unary_fn<sqrt>} ins(%padded : tensor<4096xf32>) outs(%r : tensor<4096xf32>) -> tensor<4096xf32>
  %rms_b = linalg.broadcast ins(%rms : tensor<4096xf32>) outs(%e : tensor<4096x1024xf32>) dimensions = [1]
  %gamma_b = linalg.broadcast ins(%gamma : tensor<1024xf32>) outs(%e : tensor<4096x1024xf32>) dimensions = [0]
  %normed = linalg.elemwise_binary {fun = #linalg.binary_fn<div>} ins(%x, %rms_b : tensor<4096x1024xf32>, tensor<4096x1024xf32>) outs(%e : tensor<4096x1024xf32>) -> tensor<4096x1024xf32>
  %y = linalg.elemwise_binary {fun = #linalg.binary_fn<mul>} ins(%normed, %gamma_b : tensor<4096x1024xf32>, tensor<4096x1024xf32>) outs(%e : tensor<4096x1024xf32>) -> tensor<4096x1024xf32>
  return %y : tensor<4096x1024xf32>
}
