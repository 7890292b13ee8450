#include "tools/diff.h"

#include <algorithm>
#include <cmath>
#include <ostream>

#include "base/error.h"
#include "tools/json.h"
#include "tools/progress.h"
#include "tools/text.h"

namespace weft::tools {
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
  Search(Comparison& comparison, std::ostream& out)
      : comparison_(comparison),
        out_(out),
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

  // Where the unfused model first departs is the likeliest place. It is looked for in ever longer beginnings of the
  // model, so that an early one costs little: a vocoder spends nearly all its time after it.
  void look_inside() {
    const std::vector<int>& tensors = comparison_.computed();
    double total = 0;
    for (const int tensor : tensors) total += cost_of(tensor);
    double cost = 0;
    double budget = first_budget;
    for (size_t begin = 0, end = 0; begin < tensors.size(); begin = end, budget *= 2) {
      // The reference runs each beginning from the start, so the last takes in what little would be left.
      while (end < tensors.size() && (cost < budget || total < 2 * budget)) cost += cost_of(tensors[end++]);
      const std::span part = std::span(tensors).subspan(begin, end - begin);
      const std::vector<Difference> unfused =
          compare_unfused(part, format("comparing {} of {} tensors", end, tensors.size()));
      for (size_t position = 0; position < part.size(); ++position) {
        const Difference& difference = unfused[position];
        if (!furthest_ || difference.relative > furthest_->second.relative)
          furthest_.emplace(part[position], difference);
      }
      const auto first = std::ranges::find_if(unfused, &Difference::departs);
      if (first == unfused.end()) continue;
      Cut cut = cut_after(outline_.tensors[part[first - unfused.begin()]].maker);
      if (cut.departs()) return describe_first(std::move(cut), true);
    }
  }

  // If that has found nothing, a fault of a fusion may be anywhere.
  void conclude(bool outputs_agree) {
    if (has_found_ || nodes_.empty() || !furthest_) return;
    if (!outputs_agree) {
      if (Cut whole = cut_after(nodes_.back()); whole.departs()) return describe_first(std::move(whole), false);
      out_ << row("first node", "none was found: the departure does not come again");
    } else if (furthest_->second.relative == 0) {
      out_ << row("inside", "every tensor is the same");
    } else {
      out_ << row("inside",
                  "the largest difference between nodes: " + describe_tensor(furthest_->first, furthest_->second));
    }
  }

  const std::optional<Outline::Node>& first_node() const { return first_node_; }

  std::string describe_tensor(int tensor, const Difference& difference) const {
    const bool shows_norm =
        comparison_.has_two_models() && difference.relative > 0 && std::isfinite(difference.in_norm);
    return format("{} {}{}", quote(outline_.tensors[tensor].name),
                  describe(difference, comparison_.subject().name, comparison_.against().name),
                  shows_norm ? format("; {:.2f}% in norm", 100 * difference.in_norm) : "");
  }

 private:
  // About two seconds of the reference, to which an element costs as much as 500 FLOPs of a matmul.
  static constexpr double first_budget = 2e10;
  double cost_of(int number) const {
    const Outline::Tensor& tensor = outline_.tensors[number];
    return 500.0 * tensor.descriptor.element_count() +
           (tensor.maker == Outline::no_node ? 0 : outline_.nodes[tensor.maker].flops);
  }

  std::vector<Difference> compare_unfused(std::span<const int> tensors, const std::string& activity) {
    const auto compare = [&] { return with_progress(activity, [&] { return comparison_.of_tensors(tensors); }); };
    std::vector<Difference> differences = compare();
    const auto first =
        std::ranges::find_if(differences, [](const Difference& each) { return each.is_one_step || each.departs(); });
    if (first == differences.end() || first->departs() || comparison_.is_widened()) return differences;
    const int tensor = tensors[first - differences.begin()];
    comparison_.widen_after(tensor);
    out_ << row("one step", format("{} rounds the other way, so from there on the tolerance is {:g}",
                                   quote(outline_.tensors[tensor].name), comparison_.widened_tolerance().floats))
         << std::flush;
    return compare();
  }

  Cut cut_after(int node) {
    Cut cut{node};
    for (const int tensor : comparison_.computed()) {
      const int maker = outline_.tensors[tensor].maker;
      if (maker == node || (maker != Outline::no_node && maker < node && last_readers_[tensor] > node))
        cut.tensors.push_back(tensor);
    }
    std::ranges::reverse(cut.tensors);
    const Progress progress(format("comparing the first {} of {} nodes", node + 1, outline_.nodes.size()));
    if (!cut.tensors.empty()) cut.differences = comparison_.of_tensors(cut.tensors);
    return cut;
  }

  void describe_first(Cut departing, bool is_likely_first) {
    Cut agreeing;
    for (bool tries_neighbour = is_likely_first;; tries_neighbour = false) {
      const auto begin = std::ranges::upper_bound(nodes_, agreeing.node);
      const auto end = std::ranges::lower_bound(nodes_, departing.node);
      if (begin >= end) break;
      Cut middle = cut_after(tries_neighbour ? end[-1] : begin[(end - begin) / 2]);
      (middle.departs() ? departing : agreeing) = std::move(middle);
    }

    has_found_ = true;
    if (departing.node != Outline::no_node)
      out_ << row("first node", title_of(first_node_.emplace(outline_.nodes[departing.node])));
    const auto first = std::ranges::find_if(departing.differences, &Difference::departs);
    out_ << row("tensor", describe_tensor(departing.tensors[first - departing.differences.begin()], *first));
    if (!agreeing.differences.empty()) {
      const double before = std::ranges::max(agreeing.differences, {}, &Difference::relative).relative;
      out_ << row("before it", before == 0 ? "all is the same" : format("all agrees to {:.2g}", before));
    }
    out_.flush();
    if (comparison_.has_two_models()) return;
    out_ << describe_kernels(departing) + blame(comparison_.subject(), departing) +
                blame(comparison_.against(), departing)
         << std::flush;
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
    if (!agrees_without(contender.rewrites))
      return row("rewrite", format("none is to blame: {} departs without them too", contender.name));
    std::string text;
    for (const std::string& rewrite : contender.rewrites) {
      if (agrees_without({rewrite}))
        text += row("rewrite", format("{}: {} agrees without it", rewrite, contender.name));
    }
    if (!text.empty()) return text;
    Names needed = contender.rewrites;
    for (const std::string& rewrite : contender.rewrites) {
      Names fewer = needed;
      std::erase(fewer, rewrite);
      if (agrees_without(fewer)) needed = std::move(fewer);
    }
    return row("rewrite", format("{}: {} agrees without all of these", join(needed, ","), contender.name));
  }

  Comparison& comparison_;
  std::ostream& out_;
  const Outline& outline_;
  std::vector<int> last_readers_;  // Of each tensor.
  std::vector<int> nodes_;         // After which a cut can be made.
  std::optional<std::pair<int, Difference>> furthest_;
  bool has_found_ = false;
  std::optional<Outline::Node> first_node_;
};

}  // namespace

Verdict report_differences(Comparison& comparison, bool has_made_up_inputs, std::ostream& out) {
  const std::string contenders = format("{} against {}", comparison.subject().name, comparison.against().name);
  const Tolerance tolerance = comparison.tolerance();
  out << row(comparison.has_two_models() ? "models" : "backends", contenders)
      << row("tolerance", format("{:g} of a tensor's largest value{}", tolerance.floats,
                                 tolerance.allows_one_step ? ", or one step of a quantised tensor" : ""))
      << std::flush;
  Search search(comparison, out);
  std::string obstacle;
  const auto attempt = [&](const auto& work) {
    try {
      if (obstacle.empty()) work();
    } catch (const Error& error) {  // A vendor's runtime may refuse an inner tensor as an output.
      if (error.kind() == ErrorKind::internal || error.kind() == ErrorKind::cancelled) throw;
      obstacle = error.what();
    }
  };
  attempt([&] { search.look_inside(); });
  const std::vector<Difference> outputs =
      with_progress("comparing the outputs", [&] { return comparison.of_outputs(); });
  Verdict verdict{!any_departs(outputs)};
  attempt([&] { search.conclude(verdict.agrees); });
  verdict.first_node = search.first_node();

  if (!obstacle.empty()) out << row("inside", "cannot be compared: " + obstacle);
  for (size_t position = 0; position < outputs.size(); ++position) {
    out << row("output", search.describe_tensor(comparison.outline().outputs[position], outputs[position]));
    verdict.outputs.emplace_back(comparison.subject().model.outputs()[position].name, outputs[position]);
  }
  for (const std::string& name : comparison.unpaired_outputs())
    out << row("not compared", format("{}, which only {} gives", quote(name), comparison.against().name));
  if (!verdict.agrees && has_made_up_inputs && comparison.has_two_models() && tolerance.allows_one_step)
    out << row("caution",
               "a calibrated model clips inputs that are unlike its samples, as these may be; give real ones");
  out << row("verdict", verdict.agrees ? "the outputs agree" : "the outputs depart");
  return verdict;
}

std::string to_json(const Verdict& verdict) {
  Json json{{"agrees", verdict.agrees}, {"first_node", Json()}, {"outputs", Json::object()}};
  if (verdict.first_node)
    json["first_node"] = {{"type", verdict.first_node->type}, {"name", verdict.first_node->label}};
  for (const auto& [name, difference] : verdict.outputs)
    json["outputs"][name] = {{"agrees", !difference.departs()},
                             {"largest_error", difference.relative},
                             {"error_in_norm", difference.in_norm}};
  return dump(json);
}

}  // namespace weft::tools
