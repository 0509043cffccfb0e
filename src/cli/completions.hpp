#pragma once

#include <functional>
#include <string_view>

#include "report/output.hpp"

namespace kvsize::cli {

/// What writes the completion script for `bash`, `zsh` or `fish`.
std::function<void(Output&)> completions_for(std::string_view shell);

}  // namespace kvsize::cli
