func.func @softmax(%x: tensor<4096x1024xf32>) -> (tensor<4096x1024xf32>)
    attributes {hacc.entry, hacc.function_kind = #hacc.function_kind<DEVICE>} {
  %e = tensor.empty() : tensor<4096x1024xf32>
  %r = tensor.empty() : tensor<4096xf32>
  %c_zero = arith.constant 0.0 : f32
  %c_lowest = arith.constant 0xFF800000 : f32
  %zeros = linalg.fill ins(%c_zero : f32) outs(%r : tensor<4096xf32>) -> tensor<4096xf32>
  %lowest = linalg.fill ins(%c_lowest : f32) outs(%r : tensor<4096xf32>) -> tensor<4096xf32>
  %top = linalg.reduce ins(%x : tensor<4096x1024xf32>) outs(%lowest : tensor<4096xf32>) dimensions = [1]
    (%top_term: f32, %top_so_far: f32) {
      %top_next = arith.maximumf %top_term, %top_so_far : f32
      linalg.yield %top_next : f32
    }
  %top_b = linalg.broadcast ins(%top : tensor<4096xf32>) outs(%e : tensor<4096x1024xf32>) dimensions = [1]
  %shifted = linalg.elemwise_binary {fun = #linalg.binary_fn<sub>} ins(%x, %top_b : tensor<4096x1024xf32>, tensor<4096x1024xf32>) outs(%e : tensor<4096x1024xf32>) -> tensor<4096x1024xf32>
  %ex = linalg.elemwise_unary {fun = #linalg.unary_fn<exp>} ins(%shifted : tensor<4096x1024xf32>) outs(%e : tensor<4096x1024xf32>) -> tensor<4096x1024xf32>
  %sum = linalg.reduce ins(%ex : tensor<4096x1024xf32>) outs(%zeros : tensor<4096xf32>) dimensions = [1]
    (%sum_term: f32, %sum_so_far: f32) {
      %sum_next = arith.addf %sum_term, %sum_so_far : f32
      linalg.yield %sum_next : f32
    }
  %sum_b = linalg.broadcast ins(%sum : tensor<4096xf32>) outs(%e : tensor<4096x1024xf32>) dimensions = [1]
  %y = linalg.elemwise_binary {fun = #linalg.binary_fn<div>} ins(%ex, %sum_b : tensor<4096x1024xf32>, tensor<4096x1024xf32>) outs(%e : tensor<4096x1024xf32>) -> tensor<4096x1024xf32>
  return %y : tensor<4096x1024xf32>
}
