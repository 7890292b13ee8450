// Doubles a pair of numbers through weft's C API.
#include <stdio.h>
#include <weft/weft.h>

int main(void) {
  WeftBuilder* builder = NULL;
  WeftModel* model = NULL;
  WeftContext* context = NULL;
  WeftGraph* graph = NULL;
  const WeftOperand* x = NULL;
  const WeftOperand* y = NULL;
  float values[] = {1, -2};
  float sums[] = {0, 0};
  const WeftTensor input = {"x", WEFT_FLOAT32, 1, {2}, values, sizeof values};
  const WeftTensor output = {"y", WEFT_FLOAT32, 1, {2}, sums, sizeof sums};

  const bool fails =
      weft_builder_create(NULL, 0, &builder) ||
      weft_builder_input(builder, "x", WEFT_FLOAT32, &(WeftDimension){.size = 2}, 1, &x) ||
      weft_builder_apply(builder, "add", (WeftArgument[]){weft_operand("a", x), weft_operand("b", x)}, 2, &y, 1) ||
      weft_builder_build(builder, (WeftArgument[]){weft_operand("y", y)}, 1, &model) ||
      weft_context_create(NULL, 0, &context) || weft_graph_compile(context, model, &graph) ||
      weft_graph_run(graph, &input, 1, &output, 1, NULL);
  printf("%g %g%s\n", sums[0], sums[1], weft_last_error());

  weft_graph_destroy(graph);
  weft_context_destroy(context);
  weft_model_destroy(model);
  weft_builder_destroy(builder);
  return fails;
}
