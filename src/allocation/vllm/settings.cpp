#include "allocation/vllm/settings.hpp"

#include <array>

namespace kvsize::vllm {
namespace {

using serving::Generation;

constexpr auto scaled_dtypes = std::to_array<std::string_view>(
    {"fp8_per_token_head", "int8_per_token_head", "int4_per_token_head", "nvfp4"});

bool is_plain_fp8(const DType& dtype) { return dtype == fp8 || dtype.name == "fp8_e5m2"; }

/// What `auto` means where that is neither the model's dtype nor the checkpoint's choice.
std::optional<DType> packed_default(const Model& model, const Gpu& gpu, Version version) {
  const bool is_packed = serving::has_compressed_latents(model) ||
                         (serving::has_sparse_latents(model) &&
                          (version < since::sparse_follows_gpu
                               ? model.serving.vllm_packed_by_default
                               : serving::generation_of(gpu) == Generation::blackwell_desktop));
  return is_packed ? std::optional(fp8_ds_mla) : std::nullopt;
}

/// Most sparse-attention kernels turn any request for fp8 into their packed layout.
bool packs_fp8(const Model& model, const Gpu& gpu, Version version) {
  return serving::has_compressed_latents(model) || version < since::sparse_follows_gpu ||
         serving::generation_of(gpu) != Generation::blackwell;
}

void check_cache_dtype(const Model& model, const Terms& terms, Version version) {
  const DType& dtype = terms.precision.key;
  const bool takes_scaled =
      version >= since::scaled_dtypes && !keeps<Latent>(model) && !keeps<Indexer>(model);
  const bool is_scaled =
      std::find(scaled_dtypes.begin(), scaled_dtypes.end(), dtype.name) != scaled_dtypes.end();
  if (serving::has_compressed_latents(model)) {
    if (dtype != fp8_ds_mla) {
      serving::refuse(terms.engine, model, fmt::format("compressed layers in {}", dtype.name),
                      "use --kv-dtype fp8");
    }
  } else if (!(dtype == terms.precision.model || dtype == bf16 || dtype == fp16 ||
               is_plain_fp8(dtype) || (is_scaled && takes_scaled) ||
               (dtype == fp8_ds_mla && serving::has_sparse_latents(model)))) {
    serving::refuse(
        terms.engine, model, fmt::format("a cache in {}", dtype.name),
        fmt::format("use --kv-dtype auto, fp8, fp8_e5m2{}",
                    takes_scaled ? fmt::format(", {}", fmt::join(scaled_dtypes, ", ")) : ""));
  }
}

DType state_dtype(const Model& model, const VllmOptions& options, Version version,
                  const DType& model_dtype) {
  if (keeps<Recurrent>(model,
                       [](const Recurrent& state) { return state.kind == Recurrence::kda; })) {
    return fp32;
  }
  const ServingTraits& traits = model.serving;
  const DType usual = traits.vllm_widens_state && version >= since::wide_state ? fp32 : model_dtype;
  return options.state_dtype.value_or(
      version >= since::declared_state_dtype ? traits.state_dtype.value_or(usual) : usual);
}

StateMode state_mode(const Model& model, const VllmOptions& options, Version version) {
  if (version >= since::hybrid_prefix_caching) {
    return options.no_prefix_caching ? StateMode::none : StateMode::align;
  }
  if (!options.enable_prefix_caching || version < since::state_per_block) {
    return StateMode::none;
  }
  if (keeps<Recurrent>(model, [](const Recurrent& state) {
        return state.kind == Recurrence::mamba1 || state.kind == Recurrence::mamba2;
      })) {
    return StateMode::all;
  }
  return version >= since::aligned_state ? StateMode::align : StateMode::none;
}

/// The block that the default attention kernel asks for.
Count kernel_block_tokens(const Model& model, const Gpu& gpu, Version version, const DType& cache) {
  if (serving::has_compressed_latents(model)) {
    return 256;
  }
  if (keeps<Indexer>(model)) {
    return keeps<Latent>(model) ? 64 : 128;
  }
  if (!keeps<Latent>(model)) {
    return 16;
  }
  const Generation generation = serving::generation_of(gpu);
  const bool is_early = version < since::short_mla_blocks;
  if (generation == Generation::blackwell) {
    return is_early ? 128 : 32;
  }
  return generation == Generation::hopper && (is_early || !cache.is_unquantized()) ? 64 : 16;
}

struct BatchDefaults {
  Count tokens;
  Count seqs;
};

/// Those of `vllm serve`. An A100 is slow with large batches, and a GB10 does not report its size.
BatchDefaults batch_defaults(const Gpu& gpu, Version version) {
  if (gpu.memory < gibibytes(70) || gpu.capability == serving::a100 ||
      gpu.capability == serving::gb10) {
    return {2048, 256};
  }
  const bool is_large = gpu.memory >= gibibytes(160) && version >= since::large_gpu_batches;
  return {is_large ? 16384 : 8192, 1024};
}

/// Without its hybrid manager, vLLM treats windows beside full attention as full attention.
bool keeps_all_tokens(const Model& model, const VllmOptions& options, Version version) {
  const bool has_chunks = keeps<Attention>(
      model, [](const Attention& layer) { return layer.window && layer.window->chunked; });
  const bool lacks_manager =
      options.no_hybrid_manager ||
      (has_chunks && (version < since::chunked_groups || options.speculative_tokens > 0));
  return lacks_manager &&
         keeps<Attention>(model, [](const Attention& layer) { return !layer.window; });
}

bool uses_v2_runner(const Model& model, Version version) {
  const bool is_dense = !model.serving.has_experts && !keeps<Recurrent>(model);
  return version >= (is_dense ? since::dense_v2_runner : since::v2_runner);
}

Count batches_in_flight(const Model& model, Count pp, const VllmOptions& options, Version version) {
  if (version < since::batches_in_flight) {
    return 1;
  }
  const bool runs_ahead =
      !options.no_async_scheduling && (pp == 1 || uses_v2_runner(model, version));
  return pp + (runs_ahead ? 1 : 0);
}

}  // namespace

Terms base_terms(const Model& model, const Deployment& deployment, Version version) {
  const ServingTraits& traits = model.serving;
  const bool honours = version >= (traits.cache_declared_by_scheme ? since::scheme_cache_dtype
                                                                   : since::modelopt_cache_dtype);
  Terms terms = serving::engine_terms(model, deployment, "vllm@" + version.name(), honours,
                                      packed_default(model, deployment.gpu, version));
  if (serving::has_sparse_latents(model)) {
    if (is_plain_fp8(terms.precision.key) && packs_fp8(model, deployment.gpu, version)) {
      terms.precision.key = terms.precision.value = fp8_ds_mla;
    }
    terms.notes.push_back(serving::sparse_layout_note(terms.precision.key, deployment.gpu));
  }
  check_cache_dtype(model, terms, version);
  if (traits.vllm_default_seq) {
    terms.default_seq = traits.vllm_default_seq;
    terms.max_seq = traits.vllm_max_seq;
  }
  return terms;
}

Settings resolve_settings(const Model& model, const Deployment& deployment,
                          const VllmOptions& options, Version version, const Precision& precision) {
  const BatchDefaults defaults = batch_defaults(deployment.gpu, version);
  const Count batched_tokens = options.max_num_batched_tokens.value_or(std::max(
      {defaults.tokens, model.serving.vllm_min_batched_tokens, options.max_num_seqs.value_or(0)}));
  const bool runner_measures_graphs =
      version >= since::v2_runner || !uses_v2_runner(model, version);
  return {
      .version = version,
      .storage = {.precision = precision,
                  .state = state_dtype(model, options, version, precision.model),
                  .speculative_tokens = options.speculative_tokens,
                  .scaled_indexer = keeps<Latent>(model)},
      .utilization =
          options.gpu_memory_utilization.value_or(version >= since::graphs_in_budget ? 0.92 : 0.9),
      .batched_tokens = batched_tokens,
      .max_seqs = options.max_num_seqs.value_or(std::min(defaults.seqs, batched_tokens)),
      .tokens_in_flight =
          batched_tokens * batches_in_flight(model, deployment.layout.pp, options, version),
      .block_tokens = options.block_size.value_or(
          kernel_block_tokens(model, deployment.gpu, version, precision.key)),
      .context_parallel = options.decode_context_parallel,
      .state_mode = state_mode(model, options, version),
      .keeps_all_tokens = keeps_all_tokens(model, options, version),
      .charges_graphs =
          !options.enforce_eager && version >= since::graphs_in_budget && runner_measures_graphs,
  };
}

}  // namespace kvsize::vllm
