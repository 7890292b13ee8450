// Running any tensors of a model on two backends, or those that two models share, and comparing them.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/difference.h"
#include "tools/inputs.h"

namespace weft::tools {

using Names = std::vector<std::string>;

// A model on a backend.
struct Contender {
  std::string name;
  Model model;
  Names rewrites;  // Those that `open` can leave out.
  std::function<Context(const Names& skipped)> open;
  bool fuses = true;  // If not, a tensor is the same whichever others are asked for.
  Precision precision = Precision::standard;
};

// It is named after its backend.
Contender contender_for(const Model& model, const ContextOptions& options);

struct NamedModel {
  Model model;
  std::string name;
};

// `second` on the backend of `options`, against `first` on `backend`. If that is empty, it is the reference when the
// two are one model, and else the same as the subject's.
struct Pairing {
  Pairing(const NamedModel& first, const NamedModel& second, const ContextOptions& options, const std::string& backend);

  Contender subject;
  Contender against;
};

// Rewrites that one of the two goes without.
struct Handicap {
  const Contender* of = nullptr;
  Names skipped{};
};

// Tensors are numbered as in the subject's outline. Two models' are paired by their names and their nodes' types, and
// ports else by position.
class Comparison {
 public:
  // `inputs` are for the model of `against`. The contenders must outlive it. With no tolerance, that follows from the
  // narrowest type that either model computes in.
  Comparison(const Contender& subject, const Contender& against, const Arrays& inputs, std::optional<double> tolerance);

  const Contender& subject() const { return subject_.contender; }
  const Contender& against() const { return against_.contender; }
  bool has_two_models() const;
  const Outline& outline() const { return subject_.outline; }
  Tolerance tolerance() const { return tolerance_; }
  // Once a quantised tensor has rounded the other way, all that follows is noisy, and needs this.
  Tolerance widened_tolerance() const;
  void widen_after(int tensor) { last_strict_ = tensor; }
  bool is_widened() const { return last_strict_ != std::numeric_limits<int>::max(); }
  // The outputs, and every result that depends on the inputs and has a counterpart, in the order that they are made.
  const std::vector<int>& computed() const { return computed_; }

  // The outputs that only the model of `against` has.
  Names unpaired_outputs() const;

  // Of the models as they are.
  std::vector<Difference> of_outputs();
  // Of models that have only these outputs, which must be among computed().
  std::vector<Difference> of_tensors(std::span<const int> tensors, const Handicap& handicap = {});
  // Those that the subject runs under a node's label, in that model.
  Names kernels_of(const Outline::Node& node, std::span<const int> tensors) const;

 private:
  struct Side {
    // If `is_named`, an error says which side it is of.
    Side(const Contender& of, Arrays given, bool is_named);

    std::vector<Tensor> run(const Model& model, const Handicap& handicap = {}) const;
    std::vector<Tensor> tensors(std::span<const int> numbers, const Handicap& handicap = {}) const;
    std::vector<Tensor> outputs() const;
    // As float32, by its scale if it is a quantised output.
    Constant as_reals(const Tensor& tensor, int number) const;

    const Contender& contender;
    Arrays inputs;
    Outline outline;
  };

  void pair_tensors();
  std::vector<int> counterparts_of(std::span<const int> tensors) const;
  std::vector<Difference> compare_all(std::span<const int> tensors, const std::vector<Tensor>& given,
                                      const std::vector<Tensor>& expected) const;

  Side against_;
  Side subject_;
  std::map<int, int> counterparts_;
  std::vector<int> computed_;
  Tolerance tolerance_;
  int last_strict_ = std::numeric_limits<int>::max();
  std::map<int, Tensor> expected_;  // What a backend that does not fuse has given so far.
};

}  // namespace weft::tools
