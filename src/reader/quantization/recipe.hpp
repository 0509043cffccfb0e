#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "kvsize/weights.hpp"
#include "reader/quantization/budget.hpp"
#include "reader/quantization/module_path.hpp"
#include "reader/quantization/parts.hpp"
#include "reader/quantization/scheme.hpp"

namespace kvsize::quantization {

/// A scheme, or none for modules that are left at the model's dtype.
using Packing = std::optional<Scheme>;
inline constexpr std::nullopt_t unpacked = std::nullopt;

/// Which scheme each module is stored in. A later rule overrides an earlier one.
class Recipe {
 public:
  void set(std::initializer_list<Part> parts, const Packing& packing);
  /// The linear layers of the decoder, without its head.
  void set_layers(const Packing& packing) { set({Part::dense, Part::experts}, packing); }
  /// By a path or a part of one, a glob, or a regular expression with or without `re:`.
  void set(std::string_view pattern, const Packing& packing);
  void set_regex(std::string_view pattern, const Packing& packing);

  [[nodiscard]] bool packs_anything() const { return !schemes_.empty(); }
  /// Such as `fp8+nvfp4`: the schemes that `apply` used, or before that all.
  [[nodiscard]] std::string name() const;

  /// Sizes every tensor. The draft layers are numbered from `layers` on.
  void apply(Weights& weights, int layers);
  /// After `apply`: whether any tensor is packed.
  [[nodiscard]] bool was_used() const;
  /// After `apply`: a matrix of the decoder that a rule names outright and no tensor answers to.
  [[nodiscard]] std::optional<std::string> unmatched_matrix(int layers) const;

 private:
  struct Exception {
    std::vector<std::string> globs;
    Index layer;
  };
  struct Rule {
    int order = 0;
    int scheme = -1;      ///< In schemes_, or negative for none.
    int exceptions = -1;  ///< In exceptions_, or negative for none.
    Index layer;
    Index expert;
  };
  /// The rules whose patterns differ only in their indices.
  struct Outline {
    std::vector<std::string> globs;
    std::vector<Rule> rules;
    bool was_matched = false;
  };
  /// A rule that reaches a tensor under a path whose layers are numbered from `first_layer`.
  struct Match {
    const Rule* rule;
    const std::string* path;
    int first_layer;
  };
  /// The scheme of a tensor in one layer, and of the copies that differ from it.
  struct Choice {
    int scheme = -1;
    std::map<int, int> copies;
  };

  int keep(const Packing& packing);
  void add(std::string_view glob, bool anchored, Rule rule);
  bool any_matches(const std::vector<std::string>& globs, std::string_view path);
  void find_matches(const std::string& path, int first_layer, std::vector<Match>& found);
  bool reaches(const Match& match, int layer);
  void choose(const Match& match, const TensorGroup& tensor, std::vector<Choice>& choices);
  void choose_copies(int scheme, Index copies, Count count, Choice& choice);
  std::vector<Choice> choices_for(const TensorGroup& tensor, Part part,
                                  std::optional<int> first_draft);
  std::vector<TensorGroup> sized(const std::vector<TensorGroup>& tensors,
                                 std::optional<int> first_draft);

  std::vector<Scheme> schemes_;
  std::vector<bool> used_;
  std::map<Part, Rule> parts_;
  std::unordered_map<std::string, Outline> outlines_;
  std::vector<std::vector<Exception>> exceptions_;
  int rules_ = 0;
  Budget budget_;
};

}  // namespace kvsize::quantization
