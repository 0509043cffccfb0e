#pragma once

#include <optional>
#include <string>

#include "kvsize/dtype.hpp"
#include "kvsize/units.hpp"

namespace kvsize {

/// What vLLM and SGLang make of a model, as far as that depends on its family or on keys that
/// only they read. Readers fill it in.
struct ServingTraits {
  // Each engine derives a context length by its own rules. Unset, the model's limit stands.
  std::optional<Count> vllm_default_seq;
  std::optional<Count> vllm_max_seq;
  std::optional<Count> sglang_max_seq;

  bool has_experts = false;
  /// The cache's dtype is declared as compressed-tensors does it, and not as ModelOpt does.
  bool cache_declared_by_scheme = false;

  std::optional<DType> state_dtype;  ///< What the config asks for its recurrent state.
  std::optional<Count> state_chunk;  ///< Tokens in one chunk of a Mamba scan.
  bool vllm_widens_state = false;    ///< Recent releases default this family's state to fp32.

  bool vllm_packed_by_default = false;  ///< Early releases defaulted its latents to fp8.
  /// A prefix-LM cannot split an image or a video, so one step has to hold it whole.
  Count vllm_min_batched_tokens;

  bool sglang_pools_windows = false;  ///< Otherwise window layers keep every token.
  /// The vision tower's layers × width², in units of ViT-L's.
  std::optional<double> vision_scale;
};

/// vLLM's flags. Unset means its default.
struct VllmOptions {
  std::string version;  ///< Empty for the newest that kvsize knows.
  std::optional<double> gpu_memory_utilization;
  std::optional<Bytes> kv_cache_memory;
  std::optional<Count> max_num_batched_tokens;
  std::optional<Count> max_num_seqs;
  std::optional<Count> block_size;
  bool no_prefix_caching = false;
  bool enable_prefix_caching = false;
  Count speculative_tokens;  ///< Drafted by the model's own MTP layers.
  Count decode_context_parallel = 1;
  std::optional<DType> state_dtype;
  bool enforce_eager = false;
  bool no_async_scheduling = false;
  bool no_hybrid_manager = false;
};

/// SGLang's flags. Unset means its default.
struct SglangOptions {
  std::optional<double> mem_fraction_static;
  std::optional<Count> page_size;
  std::optional<double> swa_full_tokens_ratio;
  std::optional<double> mamba_full_memory_ratio;
  std::optional<Count> max_mamba_cache_size;
  std::optional<DType> state_dtype;
  bool disable_radix_cache = false;
};

}  // namespace kvsize
