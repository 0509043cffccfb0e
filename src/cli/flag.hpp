#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/job.hpp"

namespace kvsize::cli {

using Text = std::string_view;

/// One flag. The parser, the help, the man page and the completions are all made from these.
struct Flag {
  Text names;  ///< Separated by commas, the usual one first.
  Text value;  ///< What the help calls its value; `a|b` lists the choices. Empty for a switch.
  Text help;
  void (*apply)(Job& job, Text value);  ///< An Error from it is prefixed with the flag's name.

  [[nodiscard]] Text name() const { return names.substr(0, names.find(',')); }
};

struct FlagGroup {
  Text title;
  std::span<const Flag> flags;
  Text engine;  ///< The engine without which these flags are an error, as `--engine` names it.
};

std::vector<FlagGroup> flag_groups();

/// Parses the command line. A later flag overrides an earlier one.
Job parse_arguments(int argc, const char* const* argv);

}  // namespace kvsize::cli
