#pragma once

#include <string>
#include <vector>

#include "cli/job.hpp"

namespace kvsize::cli {

/// A model, or its name and why it could not be loaded.
struct Loaded {
  Model model;
  std::string error;
};

/// The job's models in order, with its dimensions and weights applied. Throws if there is only one
/// and it fails.
std::vector<Loaded> load_models(const Job& job);

}  // namespace kvsize::cli
