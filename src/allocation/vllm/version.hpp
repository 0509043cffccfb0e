#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace kvsize::vllm {

/// vLLM 0.`series`.`patch`.
struct Version {
  int series = 0;
  int patch = 0;

  friend constexpr auto operator<=>(const Version&, const Version&) = default;
  [[nodiscard]] std::string name() const;
};

inline constexpr Version oldest{10};
inline constexpr Version newest{30};

/// The first release with each rule. Nothing else in kvsize tells versions apart.
namespace since {
inline constexpr Version hybrids{10, 2};            ///< Recurrent layers beside attention.
inline constexpr Version cache_memory_flag{10, 2};  ///< `--kv-cache-memory-bytes`.
inline constexpr Version general_groups{11};        ///< Unlike widths, state alone, pipelines.
inline constexpr Version state_per_block{11, 1};    ///< Prefix caching of Mamba state, if asked.
inline constexpr Version mla_hybrid_step_64{11, 1};
inline constexpr Version unlike_pages{12};        ///< Narrow layers get longer blocks.
inline constexpr Version short_mla_blocks{12};    ///< Hopper's MLA kernel takes 16 tokens.
inline constexpr Version pad_within_quarter{12};  ///< Near-equal layer counts are padded.
inline constexpr Version declared_state_dtype{13};
inline constexpr Version modelopt_cache_dtype{13};
inline constexpr Version chunked_groups{13};      ///< Chunked layers stop keeping every token.
inline constexpr Version scheme_cache_dtype{15};  ///< `auto` follows compressed-tensors.
inline constexpr Version aligned_state{15};       ///< State mode `align`; draft states count.
inline constexpr Version lean_sampler{17};
inline constexpr Version pad_within_half{18};
inline constexpr Version checks_every_group{18};   ///< At start-up.
inline constexpr Version sparse_follows_gpu{18};   ///< No fp8 default; plain fp8 on B200.
inline constexpr Version checks_state_blocks{19};  ///< One for each of `--max-num-seqs`.
inline constexpr Version graphs_in_budget{20};     ///< And utilization 0.92 for 0.90.
inline constexpr Version wide_state{20};           ///< Nemotron-H defaults to fp32.
inline constexpr Version mla_hybrid_step_kernel{20};
inline constexpr Version scaled_dtypes{20};       ///< Per-token-head scales and nvfp4.
inline constexpr Version compressed_latents{20};  ///< DeepSeek-V4.
inline constexpr Version tokens_from_concurrency{21};
inline constexpr Version shared_indexers{24};
inline constexpr Version dense_v2_runner{24};
inline constexpr Version batches_in_flight{26};  ///< Windows reserve for every batch.
inline constexpr Version tight_compressed{26};   ///< DeepSeek-V4's block is its widest group.
inline constexpr Version mla_hybrid_step_128{27};
inline constexpr Version hybrid_prefix_caching{28};  ///< On by default, in mode `align`.
inline constexpr Version large_gpu_batches{28};
inline constexpr Version v2_runner{29};          ///< For all models, and it charges graphs.
inline constexpr Version exact_start_check{29};  ///< The pool's own blocks, less the null one.
}  // namespace since

/// Reads `0.19`, `v0.19.0` or `0.20.1rc1.dev16`; empty is the newest. Refuses unknown releases.
Version parse_version(std::string_view text);

}  // namespace kvsize::vllm
