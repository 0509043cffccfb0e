#pragma once

#include "cli/job.hpp"

namespace kvsize::cli {

enum class ExitStatus { answered = 0, gate_failed = 1, no_answer = 2, broken_pipe = 141 };

/// Loads the job's models, writes their rows and judges its gates.
ExitStatus run(Job job, Output& out);

}  // namespace kvsize::cli
