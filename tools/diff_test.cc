// `weft diff` on a CPU engine in which faults are planted.
#include "tools/diff.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>

#include "api/state.h"
#include "backends/cpu/backend.h"
#include "base/workers.h"
#include "harness/folder.h"
#include "harness/patterns.h"
#include "ir/build.h"
#include "ir/rewrite.h"
#include "tools/inputs.h"
#include "tools/text.h"

namespace weft::tools {
namespace {

using harness::HasPattern;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view network = R"(webnn_graph "planted" v1 {
  inputs { x: f32[4, 16]; w: f32[16, 16]; }
  nodes {
    first = matmul(x, w);
    squashed = tanh(first);
    shares = softmax(squashed, axis=1);
    second = matmul(shares, w);
    flipped = neg(second);
    size = abs(flipped);
    third = matmul(size, w);
    y = add(third, first);
  }
  outputs { y; }
})";

const cpu::Kernels& sound_kernels() { return *cpu::supported_kernels().front(); }

void wrong_softmax(const cpu::Rows& rows) {
  sound_kernels().softmax(rows);
  rows.output[3] += 0.25F;
}

bool applies(ir::Value value, ir::ScalarOp op) {
  const auto* map = value.as<ir::Map>();
  return map != nullptr && map->expression.instructions().back().op == op;
}

// abs(neg(x)) is not x. As a fusion does, it leaves alone a result that something else reads, so it hides from a run
// that asks for every tensor.
const ir::Rule cancel_signs{"cancel_signs", [](ir::Value value, const ir::Uses& uses) {
                              const bool matches = applies(value, ir::ScalarOp::abs) &&
                                                   applies(value.operand(0), ir::ScalarOp::neg) &&
                                                   uses.is_single(value.operand(0));
                              return matches ? value.operand(0).operand(0) : ir::Value();
                            }};

class WronglyRewriting final : public Backend {
 public:
  explicit WronglyRewriting(std::shared_ptr<Backend> engine) : engine_(std::move(engine)) {}

  std::unique_ptr<Program> compile(std::unique_ptr<ir::Graph> graph, ConstantCache::Lease& constants) override {
    ir::lower(*graph, [](const ir::Node& node) { return node.name() != "abs" && node.name() != "neg"; });
    ir::rewrite(*graph, {&cancel_signs, 1});
    return engine_->compile(std::move(graph), constants);
  }

 private:
  std::shared_ptr<Backend> engine_;
};

Contender sound(const std::string& backend) { return contender_for({}, {.backend = backend, .threads = 1}); }

Contender with_wrong_kernel() {
  static const cpu::Kernels kernels = [] {
    cpu::Kernels table = sound_kernels();
    table.softmax = wrong_softmax;
    return table;
  }();
  Contender planted = sound("cpu");
  planted.open = [](const Names& skipped) {
    Context context({.threads = 1});
    Access::state(context)->backend =
        cpu::make_backend(std::make_shared<Workers>(1), Precision::standard, kernels, skipped);
    return context;
  };
  return planted;
}

// The rewrite runs unless all of `switches` are skipped.
Contender with_wrong_rewrite(const Names& switches = {"cancel_signs"}) {
  Contender planted = sound("cpu");
  planted.rewrites.insert(planted.rewrites.begin() + 1, switches.begin(), switches.end());
  planted.open = [open = planted.open, switches](Names skipped) {
    const size_t off = std::erase_if(skipped, [&](const auto& name) { return std::ranges::count(switches, name) > 0; });
    Context context = open(skipped);
    std::shared_ptr<Backend>& backend = Access::state(context)->backend;
    if (off < switches.size()) backend = std::make_shared<WronglyRewriting>(backend);
    return context;
  };
  return planted;
}

std::string report(Contender subject, Contender against, bool should_agree, const char* extension = ".webnn") {
  const harness::Folder folder;
  write_text(folder / "source.webnn", network);
  const std::filesystem::path path = folder / (std::string("planted") + extension);
  Model::load(folder / "source.webnn").save(path);
  subject.model = against.model = Model::load(path);
  Comparison comparison(subject, against, complete_inputs(subject.model, {}, Guessing::batches).arrays, std::nullopt);
  std::ostringstream out;
  EXPECT_EQ(report_differences(comparison, true, out).agrees, should_agree) << out.str();
  return out.str();
}

TEST(Diff, FindsNothingInASoundEngine) {
  EXPECT_THAT(report(sound("cpu"), sound("reference"), true),
              AllOf(HasSubstr("the outputs agree"), Not(HasSubstr("first node"))));
}

TEST(Diff, NamesAWrongKernel) {
  EXPECT_THAT(
      report(with_wrong_kernel(), sound("reference"), false),
      AllOf(HasSubstr("first node    softmax \"shares\"\n"),
            HasPattern(R"("shares" float32\[4,16\] departs by [0-9.]+ in 1 of 64 elements; at \[0,3\] cpu gives)"),
            HasSubstr("kernel        softmax\n"), HasSubstr("rewrite       none is to blame")));
}

TEST(Diff, NamesAWrongRewrite) {
  EXPECT_THAT(report(with_wrong_rewrite(), sound("reference"), false),
              AllOf(HasSubstr("first node    abs \"size\"\n"),
                    HasPattern("\nbefore it[^\n]*\nrewrite       cancel_signs: cpu agrees without it\noutput")));
}

TEST(Diff, NamesAWrongRewriteOfTheOtherBackend) {
  EXPECT_THAT(report(sound("reference"), with_wrong_rewrite(), false),
              AllOf(HasSubstr("first node    abs \"size\"\n"), HasSubstr("cancel_signs: cpu agrees without it\n")));
}

TEST(Diff, NamesRewritesThatMustAllBeLeftOut) {
  EXPECT_THAT(report(with_wrong_rewrite({"early", "late"}), sound("reference"), false),
              HasSubstr("rewrite       early,late: cpu agrees without all of these\n"));
}

TEST(Diff, NamesTheNodeInTheFilesOwnTerms) {
  EXPECT_THAT(report(with_wrong_kernel(), sound("reference"), false, ".onnx"), HasSubstr("first node    Softmax \""));
  EXPECT_THAT(report(with_wrong_rewrite(), sound("reference"), false, ".onnx"), HasSubstr("first node    Abs \""));
}

}  // namespace
}  // namespace weft::tools
