func.func @main(
    %arg0: tensor<?x1x1x4xf32> {weft.name = "x", weft.type = "float32"}
) -> (
    tensor<?x1x1x4xf32> {weft.name = "y", weft.type = "float32"}
) {
  %0 = arith.constant 0 : index
  %1 = tensor.dim %arg0, %0 : tensor<?x1x1x4xf32>
  %7 = arith.constant 0.00000000e+00 : f32
  %6 = tensor.pad %arg0 low[0, 0, 0, 1] high[0, 0, 0, 0] {
    ^bb0(%2: index, %3: index, %4: index, %5: index):
    tensor.yield %7 : f32
  } : tensor<?x1x1x4xf32> to tensor<?x1x1x5xf32> loc("rise")
  %8 = arith.constant dense<"0x000080BF0000803F"> : tensor<1x1x1x2xf32>
  %9 = tensor.empty(%1) : tensor<?x1x1x4xf32>
  %10 = linalg.fill ins(%7 : f32) outs(%9 : tensor<?x1x1x4xf32>) -> tensor<?x1x1x4xf32>
  %14 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d0, d4, d2 + d5, d3 + d6)>, affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d1, d4, d5, d6)>, affine_map<(d0, d1, d2, d3, d4, d5, d6) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction", "reduction", "reduction"]} ins(%6, %8 : tensor<?x1x1x5xf32>, tensor<1x1x1x2xf32>) outs(%10 : tensor<?x1x1x4xf32>) {
    ^bb0(%11: f32, %12: f32, %13: f32):
    %15 = arith.mulf %11, %12 : f32
    %16 = arith.addf %13, %15 : f32
    linalg.yield %16 : f32
  } -> tensor<?x1x1x4xf32> loc("rise")
  return %14 : tensor<?x1x1x4xf32>
}
