#pragma once

#include "allocation/llama_cpp/overhead.hpp"
#include "allocation/llama_cpp/placement.hpp"
#include "kvsize/working.hpp"

namespace kvsize::llama_cpp {

/// A llama-server with everything decided but its slots and context.
struct Server {
  Settings settings;
  Buffers buffers;  ///< Of all GPUs together.
  Placement placement;
  Overhead overhead;
};

/// The log's figures, the working and the launch command.
EngineReport report_on(const Model& model, const Server& server, const LlamaCppOptions& options,
                       const Workload& workload);

}  // namespace kvsize::llama_cpp
