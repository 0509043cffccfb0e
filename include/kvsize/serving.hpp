#pragma once

#include <optional>
#include <string>

#include "kvsize/units.hpp"

namespace kvsize {

/// What vLLM and SGLang make of a model, as far as that depends on its family or on keys that
/// only they read. Readers fill it in.
struct ServingTraits {};

/// vLLM's flags. Unset means its default.
struct VllmOptions {
  std::string version;  ///< Empty for the newest that kvsize knows.
  std::optional<double> gpu_memory_utilization;
  std::optional<Bytes> kv_cache_memory;
  std::optional<Count> max_num_batched_tokens;
  std::optional<Count> max_num_seqs;
  std::optional<Count> block_size;
  bool no_prefix_caching = false;
  Count speculative_tokens;
};

/// SGLang's flags. Unset means its default.
struct SglangOptions {
  std::optional<double> mem_fraction_static;
};

}  // namespace kvsize
