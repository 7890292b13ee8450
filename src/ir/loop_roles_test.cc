#include "ir/loop_roles.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace weft::ir {
namespace {

using nlohmann::json;

Contract contraction(int rank, int loops, IndexMap lhs, IndexMap rhs) {
  return {{Shape(loops, 2), rank}, std::move(lhs), std::move(rhs)};
}

TEST(LoopRoles, ABatchedProductIsNoConvolution) {
  const Contract product = contraction(3, 4, {loop(0), loop(3), loop(1)}, {loop(2), loop(0), loop(3)});
  EXPECT_TRUE((infer_contraction(product) == ContractionRoles{.batch = {0}, .m = {1}, .n = {2}, .k = {3}}));
  EXPECT_FALSE(infer_convolution(product));
}

TEST(LoopRoles, ADiagonalHasNoRole) {
  const Contract diagonal = contraction(2, 3, {loop(0), loop(0), loop(2)}, {loop(2), loop(1)});
  EXPECT_TRUE((infer_contraction(diagonal) == ContractionRoles{.n = {1}, .k = {2}}));
}

TEST(LoopRoles, EachImageLoopKeepsItsFilterLoop) {
  // Loops: batch, group, output channel, row, column; then input channel, filter column, filter row.
  const IndexMap image{loop(0), loop(3) * 2 + loop(7) * 5, loop(6) * 7 + loop(4) * 3, loop(1), loop(5)};
  const Contract grouped = contraction(5, 8, image, {loop(1), loop(2), loop(7), loop(6), loop(5)});
  const ConvolutionRoles expected{.batch = {0},
                                  .windows = {{1, 3, 7, 2, 5}, {2, 4, 6, 3, 7}},
                                  .output_channel = {2},
                                  .input_channel = {5},
                                  .depth = {1}};
  EXPECT_TRUE(infer_convolution(grouped) == expected);
}

TEST(LoopRoles, AWindowAddsAResultLoopToAReducedOneThatNoOtherAxisUses) {
  const Loops loops{Shape(4, 2), 2};
  EXPECT_EQ(find_windows({loop(0) + loop(2), loop(1) + loop(3)}, loops).size(), 2);
  EXPECT_EQ(find_windows({loop(0) + loop(1), loop(2) + loop(3)}, loops).size(), 0);
  EXPECT_EQ(find_windows({loop(0) + loop(2), loop(2)}, loops).size(), 0);
}

// Nothing unless the map is canonical, as in "affine_map<(d0, d1, d2) -> (d0, d1 * 2 + d2)>".
std::optional<IndexMap> parse_map(const std::string& text) {
  const std::string results = text.substr(text.find("->") + 2);
  if (results.find_first_not_of("d0123456789 *+,()>") != std::string::npos) return std::nullopt;
  IndexMap map;
  std::istringstream stream(results);
  char before = 0;
  for (int index = 0; stream >> before && before != ')';) {
    if (before == '*') {
      stream >> map.back().terms.back().coefficient;
    } else if (char letter = 0; stream >> letter >> index && letter == 'd') {
      if (before != '+') map.emplace_back();
      map.back().terms.push_back({index});
    } else {
      return std::nullopt;
    }
  }
  const auto is_canonical = [](const IndexExpr& expr) { return expr.bare_loop() || expr.terms.size() == 2; };
  return std::ranges::all_of(map, is_canonical) ? std::optional(map) : std::nullopt;
}

// An operation of MLIR's as a Contract, whose loops are the result's axes and then the reduced ones.
struct Translation {
  Contract contract;
  std::vector<int> mlir_loops;

  std::vector<int> sorted(std::vector<int> loops) const {
    for (int& index : loops) index = mlir_loops[index];
    std::ranges::sort(loops);
    return loops;
  }
};

std::optional<Translation> translate(const json& test) {
  std::vector<IndexMap> maps;
  for (const std::string text : test["indexingMaps"]) {
    const std::optional<IndexMap> map = parse_map(text);
    if (!map) return std::nullopt;
    maps.push_back(*map);
  }
  if (maps.size() != 3) return std::nullopt;
  const int count = static_cast<int>(test["iteratorTypes"].size());
  IndexMap order = maps[2];
  for (int index = 0; index < count; ++index) {
    if (test["iteratorTypes"][index] == "reduction") order.push_back(loop(index));
  }
  const std::optional<std::vector<int>> mlir_loops = as_permutation(order, count);
  if (!mlir_loops) return std::nullopt;
  IndexMap renamed(count);
  for (int index = 0; index < count; ++index) renamed[(*mlir_loops)[index]] = loop(index);
  const int rank = static_cast<int>(maps[2].size());
  return Translation{contraction(rank, count, compose(maps[0], renamed), compose(maps[1], renamed)), *mlir_loops};
}

json contraction_dimensions(const Translation& op) {
  const auto [batch, m, n, k] = infer_contraction(op.contract);
  return {{"batch", op.sorted(batch)}, {"m", op.sorted(m)}, {"n", op.sorted(n)}, {"k", op.sorted(k)}};
}

json convolution_dimensions(const Translation& op) {
  std::optional<ConvolutionRoles> roles = infer_convolution(op.contract);
  if (!roles) return nullptr;
  json lists{{"batch", op.sorted(roles->batch)},
             {"outputChannel", op.sorted(roles->output_channel)},
             {"inputChannel", op.sorted(roles->input_channel)},
             {"depth", op.sorted(roles->depth)}};
  const auto add = [&](const char* loops, int Window::* index, const char* coefficients, int64_t Window::* factor) {
    std::ranges::sort(roles->windows, {}, [&](const Window& window) { return op.mlir_loops[window.*index]; });
    for (const Window& window : roles->windows) {
      lists[loops].push_back(op.mlir_loops[window.*index]);
      lists[coefficients].push_back(window.*factor);
    }
  };
  add("outputImage", &Window::image_loop, "strides", &Window::stride);
  add("filterLoop", &Window::filter_loop, "dilations", &Window::dilation);
  return lists;
}

TEST(LoopRoles, AgreeWithMlirOnEveryCanonicalOperation) {
  const char* shared = std::getenv("WEFT_SHARED");
  const std::string path = std::string(shared != nullptr ? shared : WEFT_SOURCE_DIR "/../shared") +
                           "/conformance/linalg/convolution-dimensions.json";
  std::ifstream file(path);
  if (!file) GTEST_SKIP() << "skipped: there is no " << path << "; WEFT_SHARED names another folder";
  const json suite = json::parse(file);
  int contractions = 0;
  int convolutions = 0;
  for (const json& test : suite["cases"]) {
    const std::optional<Translation> op = translate(test);
    if (!op) continue;
    EXPECT_EQ(contraction_dimensions(*op).dump(), test["contraction"].dump()) << test["name"];
    ++contractions;
    // For what it does not itself call a convolution, MLIR may give partial lists, which no kernel could use.
    if (test["isConvolution"] == false && !test["expected"].is_null()) continue;
    EXPECT_EQ(convolution_dimensions(*op).dump(), test["expected"].dump()) << test["name"];
    ++convolutions;
  }
  EXPECT_EQ(contractions, 99);
  EXPECT_EQ(convolutions, 89);
}

}  // namespace
}  // namespace weft::ir
