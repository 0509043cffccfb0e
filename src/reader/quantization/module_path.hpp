#pragma once

// Checkpoints, quantizers and engines spell one module in several ways. Tensors and patterns are
// both brought to one spelling, such as `.model.layers.#.mlp.experts.#.up_proj.`, and compared.

#include <string>
#include <string_view>
#include <vector>

namespace kvsize::quantization {

/// The layers or experts that a pattern names.
struct Index {
  int value = -1;          ///< Negative for all.
  bool is_prefix = false;  ///< `1*` also names 10 to 19, 100 to 199 and so on.

  [[nodiscard]] bool is_all() const { return value < 0; }
  [[nodiscard]] bool covers(int index) const;
};

/// A pattern with `#` for its indices. Long lists have few distinct outlines.
struct IndexedPattern {
  std::string outline;
  Index layer;
  Index expert;
};

IndexedPattern take_indices(std::string_view glob);

/// The usual spelling of a TensorGroup's name.
std::string usual_path(std::string_view tensor_name);

/// Globs over usual paths for the modules that an outline names, and for all within them.
/// Unless it is `anchored`, an outline may start at any dot.
std::vector<std::string> usual_globs(std::string_view outline, bool anchored);

/// `glob` ends in `*`, its only special character.
bool matches(std::string_view glob, std::string_view path);

}  // namespace kvsize::quantization
