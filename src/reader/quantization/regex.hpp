#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reader/quantization/budget.hpp"

namespace kvsize::quantization {

/// Names that match one of `globs` and none of `exceptions`. In a glob, `*` is any text and `#`
/// is any index.
struct Expansion {
  std::vector<std::string> globs;
  std::vector<std::string> exceptions;
};

/// The globs that select the same module paths as Python's `re.match` would. Expanding a pattern
/// once costs less than running it on every expert of every layer, and cannot backtrack.
/// An Error if the pattern is malformed, too large, or has no such expansion.
Expansion expand_regex(std::string_view pattern, Budget& budget);

}  // namespace kvsize::quantization
