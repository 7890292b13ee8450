// Running any tensors of one model on two backends, and comparing them.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "difference.h"
#include "inputs.h"

namespace weft::cli {

using Names = std::vector<std::string>;

// A backend with its options.
struct Contender {
  std::string name;
  Names rewrites;  // Those that `open` can leave out.
  std::function<Context(const Names& skipped)> open;
  bool fuses = true;  // If not, a tensor is the same whichever others are asked for.
};

Contender contender_for(const ContextOptions& options);

// Rewrites that one of the two goes without.
struct Handicap {
  const Contender* of = nullptr;
  Names skipped{};
};

class Comparison {
 public:
  // All but the tolerance must outlive it. Without one, it follows from the narrowest float that the model computes.
  Comparison(const Model& model, const Arrays& inputs, const Contender& subject, const Contender& against,
             Precision precision, std::optional<double> tolerance);

  const Contender& subject() const { return subject_; }
  const Contender& against() const { return against_; }
  const Outline& outline() const { return outline_; }
  Tolerance tolerance() const { return tolerance_; }
  // The model's outputs, and every result that depends on the inputs, in the order that they are made.
  const std::vector<int>& computed() const { return computed_; }

  // Of the model as it is.
  std::vector<Difference> of_outputs();
  // Of a model that has only these outputs, which must be among computed().
  std::vector<Difference> of_tensors(std::span<const int> tensors, const Handicap& handicap = {});
  // Those that the subject runs under a node's label, in that model.
  Names kernels_of(const Outline::Node& node, std::span<const int> tensors) const;

 private:
  std::vector<Tensor> run(const Contender& contender, const Model& model, const Handicap& handicap = {}) const;
  std::vector<Difference> of(const Model& model, std::span<const int> tensors, const Handicap& handicap);

  const Model& model_;
  const Arrays& inputs_;
  const Contender& subject_;
  const Contender& against_;
  Outline outline_;
  std::vector<int> computed_;
  Tolerance tolerance_;
  std::vector<Tensor> expected_;  // All of `computed_`, once a backend that does not fuse has run.
};

}  // namespace weft::cli
