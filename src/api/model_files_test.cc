// Saving what a builder made, and loading from memory. tests/python/test_webnn_*.py test the files themselves.
#include <gmock/gmock.h>

#include <fstream>
#include <limits>
#include <sstream>

#include "harness/folder.h"
#include "harness/refusal.h"
#include "weft/weft.hpp"

namespace weft {
namespace {

using harness::refusal;
using testing::ElementsAre;
using testing::HasSubstr;

Model load(std::string_view contents) { return Model::load(std::as_bytes(std::span(contents))); }

std::string contents_of(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

class ModelFiles : public testing::Test {
 public:
  std::vector<float> run(const Model& model, std::vector<float> values, std::vector<int64_t> shape) const {
    const Tensor input = context.wrap_tensor({float32, std::move(shape)}, std::as_writable_bytes(std::span(values)));
    const Tensor output = context.run(context.compile(model), {{model.inputs()[0].name, input}})[0];
    const auto* first = reinterpret_cast<const float*>(output.bytes().data());
    return {first, first + output.descriptor().element_count()};
  }

  // Saving what was loaded must give the same file.
  Model round_trip(const Model& model, const std::string& extension) const {
    model.save(folder / ("first" + extension));
    Model loaded = Model::load(folder / ("first" + extension));
    loaded.save(folder / ("second" + extension));
    Model::load(folder / ("second" + extension)).save(folder / ("third" + extension));
    EXPECT_EQ(contents_of(folder / ("second" + extension)), contents_of(folder / ("third" + extension)));
    return loaded;
  }

  harness::Folder folder;
  Context context{{.threads = 1}};
  GraphBuilder builder{context};
};

TEST_F(ModelFiles, TextHasRustnnsForm) {
  const std::array<float, 2> values{1, 2};
  const Operand x = builder.input("x", {float32, {2}});
  const Operand y = builder.relu(builder.add(x, builder.constant({float32, {2}}, std::as_bytes(std::span(values)))));
  builder.transpose(builder.input("a", {int8, {1}}), {.label = "unused"});
  const std::string text = builder.webnn_text({{"y", y}});
  EXPECT_EQ(text, R"(webnn_graph "graph" v2 {
  inputs {
    a: i8[1];
    x: f32[2];
  }

  consts {
    operand_1: f32[2] @bytes([0, 0, 128, 63, 0, 0, 0, 64]);
  }

  nodes {
    [operand_2] = add(x, operand_1, label="");
    [y] = relu(operand_2, label="");
    [unused] = transpose(a, label="unused", permutation=[]);
  }

  outputs { y; }
}
)");
  EXPECT_EQ(load(text).inputs().size(), 2);
  EXPECT_THAT(run(builder.build_model({{"y", y}}), {-3, 3}, {2}), ElementsAre(0, 5));
  EXPECT_THAT(refusal([&] { builder.relu(x); }, ErrorKind::invalid_state), HasSubstr("has built its graph"));
}

TEST_F(ModelFiles, KeepsAnyLabel) {
  Operand y = builder.input("true", {float32, {1}});
  for (const char* label : {"add bias", "add_bias", "true", "y", "1", "a\"b\\", "\r\n# é::", "null", "operand_9", ""}) {
    y = builder.linear(y, {.beta = 1, .label = label});
  }
  const Model model = builder.build_model({{"y", y}, {"//again", y}});
  for (const char* extension : {".webnn", ".JSON"}) {
    const Model loaded = round_trip(model, extension);
    EXPECT_TRUE(loaded.outputs() == model.outputs());
    EXPECT_THAT(run(loaded, {1}, {1}), ElementsAre(11));
  }
  EXPECT_THAT(contents_of(folder / "second.webnn"), HasSubstr("label=\"\r\n# é::\""));
  EXPECT_THAT(contents_of(folder / "second.JSON"), HasSubstr(R"("a\"b\\")"));
}

TEST_F(ModelFiles, BothFormsKeepEveryBinding) {
  const Operand y = builder.neg(builder.input("x", {float32, {1}}));
  const Model model = builder.build_model({{"x", y}, {"é \"1\"", y}});
  EXPECT_TRUE(round_trip(model, ".webnn").outputs() == model.outputs());
  EXPECT_TRUE(round_trip(model, ".json").outputs() == model.outputs());
}

TEST_F(ModelFiles, KeepsDynamicSizes) {
  const Operand x = builder.input("x", {float32, {Dimension::free("batch", 4), Dimension(), 2}});
  const Model model = builder.build_model({{"y", builder.reshape(builder.neg(x), {x.shape()[0], Dimension()})}});
  for (const char* extension : {".webnn", ".json"}) {
    const Model loaded = round_trip(model, extension);
    EXPECT_TRUE(loaded.inputs()[0].shape == Dimensions({Dimension::free("batch", 4), Dimension::free("x_1"), 2}));
    EXPECT_THAT(run(loaded, {1, 2, 3, 4}, {1, 2, 2}), ElementsAre(-1, -2, -3, -4));
    EXPECT_THAT(run(loaded, {1, 2}, {1, 1, 2}), ElementsAre(-1, -2));
  }
}

TEST_F(ModelFiles, RefusesAComputedSizeThatItCannotName) {
  const Operand x = builder.input("x", {float32, {Dimension::free("n")}});
  const Operand y = builder.expand(builder.constant(float32, 1), builder.concat({x, x}, 0).shape(), {.label = "ones"});
  EXPECT_THAT(refusal([&] { builder.build_model({{"y", y}}).save(folder / "net.webnn"); }, ErrorKind::unsupported),
              HasSubstr("cannot express 1 node:\n  expand \"ones\": it reads a dynamic dimension that no input has"));
}

TEST_F(ModelFiles, KeepsWhatTheFormatWouldTakeForADefault) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const Operand x = builder.input("x", {float32, {1, 1}});
  const Operand kept = builder.apply("squeeze", {{"input", x}}, {{"axes", std::vector<OptionValue>()}})[0];
  const Model model = builder.build_model({{"y", builder.pad(kept, {0, 1}, {0, 0}, {.value = -infinity})}});
  EXPECT_THAT(run(round_trip(model, ".webnn"), {3}, {1, 1}), ElementsAre(-infinity, 3));
}

TEST_F(ModelFiles, PacksFourBitWeights) {
  const std::vector<std::byte> pairs(101, std::byte{0xf2});
  const Operand weights = builder.cast(builder.constant({int4, {201}}, pairs), float32);
  const Model model = builder.build_model({{"y", builder.mul(builder.input("x", {float32, {}}), weights)}});
  const std::vector<float> results = run(round_trip(model, ".webnn"), {3}, {});
  EXPECT_THAT(std::vector(results.end() - 3, results.end()), ElementsAre(6, -3, 6));
  EXPECT_THAT(contents_of(folder / "first.safetensors"), HasSubstr(R"("rustnn.webnn.packed4":"1")"));
  EXPECT_THAT(refusal([&] { load(contents_of(folder / "first.webnn")); }, ErrorKind::unsupported),
              testing::ContainsRegex(R"(weights "operand_0@.*" lie in another file)"));
}

TEST_F(ModelFiles, OnnxFromMemoryOutlivesItsBytes) {
  using namespace std::string_literals;
  const auto field = [](char number, const std::string& body) {
    return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(body.size())} + body;
  };
  const std::string type = field(2, field(1, "\x08\x01"));
  const std::string graph = field(1, field(1, "x") + field(1, "k") + field(2, "y") + field(4, "Add")) +
                            field(5, "\x10\x01" + field(8, "k") + field(9, "\0\0\0\x40"s)) +
                            field(11, field(1, "x") + type) + field(12, field(1, "y") + type);
  std::string bytes = "\x08\x08" + field(7, graph) + field(8, "\x10\x11");
  const Model model = load(bytes);
  bytes.assign(bytes.size(), 'x');
  EXPECT_THAT(run(model, {1}, {1}), ElementsAre(3));
  EXPECT_THAT(refusal([&] { load(bytes); }, ErrorKind::invalid_file), HasSubstr("the model in memory: expected"));
}

}  // namespace
}  // namespace weft
