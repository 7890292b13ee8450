// weft diff
#include "diff.h"

#include <algorithm>
#include <iostream>

#include "base/error.h"
#include "progress.h"
#include "random_inputs.h"
#include "text.h"

namespace weft::cli {
namespace {

bool any_departs(const std::vector<Difference>& differences) {
  return std::ranges::any_of(differences, &Difference::departs);
}

// The model as far as one node.
struct Cut {
  int node = Outline::no_node;
  std::vector<int> tensors{};  // The last made first.
  std::vector<Difference> differences{};

  bool departs() const { return any_departs(differences); }
};

class Search {
 public:
  explicit Search(Comparison& comparison)
      : comparison_(comparison),
        outline_(comparison.outline()),
        last_readers_(outline_.tensors.size(), Outline::no_node) {
    for (int node = 0; node < std::ssize(outline_.nodes); ++node) {
      for (const int input : outline_.nodes[node].inputs) last_readers_[input] = node;
    }
    for (const int output : outline_.outputs) last_readers_[output] = static_cast<int>(outline_.nodes.size());
    for (const int tensor : comparison.computed()) {
      const int maker = outline_.tensors[tensor].maker;
      if (maker != Outline::no_node && (nodes_.empty() || nodes_.back() != maker)) nodes_.push_back(maker);
    }
  }

  std::string explain(bool outputs_agree) {
    if (nodes_.empty()) return "";
    const std::vector<int>& tensors = comparison_.computed();
    const std::vector<Difference> unfused =
        with_progress("comparing every node", [&] { return comparison_.of_tensors(tensors); });
    // Where the unfused model first departs is the likeliest place, and else the fault may be anywhere.
    Cut departing;
    if (const auto first = std::ranges::find_if(unfused, &Difference::departs); first != unfused.end())
      departing = cut_after(outline_.tensors[tensors[first - unfused.begin()]].maker);
    if (!departing.departs() && !outputs_agree) departing = cut_after(nodes_.back());
    if (departing.departs()) return describe_first(std::move(departing));
    if (!outputs_agree) return row("first node", "none was found: the departure does not come again");

    const auto worst = std::ranges::max_element(unfused, {}, &Difference::relative);
    if (worst->relative == 0) return row("inside", "every tensor is the same");
    return row("inside", "the furthest apart, unfused: " + describe_tensor(tensors[worst - unfused.begin()], *worst));
  }

  std::string describe_tensor(int tensor, const Difference& difference) const {
    return format("{} {}", quote(outline_.tensors[tensor].name),
                  describe(difference, comparison_.subject().name, comparison_.against().name));
  }

 private:
  Cut cut_after(int node) {
    Cut cut{node};
    for (const int tensor : comparison_.computed()) {
      const int maker = outline_.tensors[tensor].maker;
      if (maker == node || (maker != Outline::no_node && maker < node && last_readers_[tensor] > node))
        cut.tensors.push_back(tensor);
    }
    std::ranges::reverse(cut.tensors);
    const Progress progress(format("comparing the first {} of {} nodes", node + 1, outline_.nodes.size()));
    cut.differences = comparison_.of_tensors(cut.tensors);
    return cut;
  }

  std::string describe_first(Cut departing) {
    Cut agreeing;
    while (true) {
      const auto begin = std::ranges::upper_bound(nodes_, agreeing.node);
      const auto end = std::ranges::lower_bound(nodes_, departing.node);
      if (begin >= end) break;
      Cut middle = cut_after(begin[(end - begin) / 2]);
      (middle.departs() ? departing : agreeing) = std::move(middle);
    }

    std::string text;
    if (departing.node != Outline::no_node) text += row("first node", title_of(outline_.nodes[departing.node]));
    const auto first = std::ranges::find_if(departing.differences, &Difference::departs);
    text += row("tensor", describe_tensor(departing.tensors[first - departing.differences.begin()], *first));
    if (!agreeing.differences.empty()) {
      const double before = std::ranges::max(agreeing.differences, {}, &Difference::relative).relative;
      text += row("before it", before == 0 ? "all is the same" : format("all agrees to {:.2g}", before));
    }
    return text + describe_kernels(departing) + blame(comparison_.subject(), departing) +
           blame(comparison_.against(), departing);
  }

  std::string describe_kernels(const Cut& cut) const {
    if (cut.node == Outline::no_node) return "";
    const Progress progress("naming its kernels");
    const Names kernels = comparison_.kernels_of(outline_.nodes[cut.node], cut.tensors);
    return kernels.empty() ? "" : row("kernel", join(kernels, ", "));
  }

  std::string blame(const Contender& contender, const Cut& cut) {
    if (contender.rewrites.empty()) return "";
    const Progress progress("leaving out rewrites");
    const auto agrees_without = [&](Names skipped) {
      return !any_departs(comparison_.of_tensors(cut.tensors, {&contender, std::move(skipped)}));
    };
    std::string text;
    for (const std::string& rewrite : contender.rewrites) {
      if (agrees_without({rewrite}))
        text += row("rewrite", format("{}: {} agrees without it", rewrite, contender.name));
    }
    if (!text.empty()) return text;
    if (!agrees_without(contender.rewrites))
      return row("rewrite", format("none is to blame: {} departs without them too", contender.name));
    Names needed = contender.rewrites;
    for (const std::string& rewrite : contender.rewrites) {
      Names fewer = needed;
      std::erase(fewer, rewrite);
      if (agrees_without(fewer)) needed = std::move(fewer);
    }
    return row("rewrite", format("{}: {} agrees without all of these", join(needed, ","), contender.name));
  }

  Comparison& comparison_;
  const Outline& outline_;
  std::vector<int> last_readers_;  // Of each tensor.
  std::vector<int> nodes_;         // After which a cut can be made.
};

}  // namespace

bool report_differences(Comparison& comparison, std::ostream& out) {
  const std::string backends = format("{} against {}", comparison.subject().name, comparison.against().name);
  const std::vector<Difference> outputs = with_progress("running " + backends, [&] { return comparison.of_outputs(); });
  const bool agree = !any_departs(outputs);
  Search search(comparison);
  out << row("backends", backends)
      << row("tolerance", format("{:g} of a tensor's largest value", comparison.tolerance().floats));
  for (size_t position = 0; position < outputs.size(); ++position)
    out << row("output", search.describe_tensor(comparison.outline().outputs[position], outputs[position]));
  out.flush();
  try {
    out << search.explain(agree);
  } catch (const Error& error) {  // A vendor's runtime may refuse an inner tensor as an output.
    if (error.kind() == ErrorKind::internal) throw;
    out << row("inside", format("cannot be compared: {}", error.what()));
  }
  out << row("verdict", agree ? "the outputs agree" : "the outputs depart");
  return agree;
}

bool diff(const DiffOptions& options) {
  const Contender subject = contender_for(options.context);
  const Contender against = contender_for({.backend = options.against, .threads = options.context.threads});
  const Model model = with_progress("loading", [&] { return options.model.load(); });
  const Inputs inputs =
      with_progress("preparing inputs", [&] { return complete_inputs(model, options, Guessing::all_sizes); });
  note_random_inputs(inputs);
  Comparison comparison = with_progress("tracing", [&] {
    return Comparison(model, inputs.arrays, subject, against, options.context.precision, options.tolerance);
  });
  return report_differences(comparison, std::cout);
}

}  // namespace weft::cli
