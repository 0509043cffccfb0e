#pragma once

#include "cli/flag.hpp"

namespace kvsize::cli {

/// `--engine`, then each engine's own flags.
std::vector<FlagGroup> engine_flag_groups();

}  // namespace kvsize::cli
