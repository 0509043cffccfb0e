#include "allocation/sglang/server.hpp"

namespace kvsize::sglang {
namespace {

using Facts = std::vector<Fact>;
using serving::gib;

Facts figures(const Server& server, Count seq) {
  Facts facts{
      {"Static fraction", fmt::format("{}{}", server.fraction,
                                      server.options.mem_fraction_static ? "" : " (default)")}};
  if (!server.budget) {
    facts.push_back({"Memory for the pools", "unknown; give --weights"});
    return facts;
  }
  facts.push_back(
      {"Memory for the pools", serving::estimated(*server.budget, server.budget_error())});
  const Pools& pools = server.pools;
  const PoolSizes sizes = pools.divide(std::max(Bytes(), *server.budget));
  const double concurrency = pools.concurrency(sizes, seq);
  if (concurrency == 0) {
    facts.push_back({"Start-up", "refuses: too little memory is left for the pools"});
    return facts;
  }
  facts.push_back({"max_total_num_tokens", with_commas(sizes.full_tokens)});
  if (pools.has_window_pool()) {
    facts.push_back({"Window pool", with_commas(sizes.window_tokens) + " tokens"});
  }
  if (pools.has_state_pool()) {
    facts.push_back({"State pool", fmt::format("{} slots, {} for each running request",
                                               with_commas(sizes.slots), pools.slots_per_request)});
  }
  facts.push_back(serving::concurrency_fact(concurrency, seq));
  if (concurrency < 1) {
    facts.push_back({"Longest request held", with_commas(sizes.full_tokens) + " tokens"});
  }
  return facts;
}

Facts working(const Server& server) {
  const Pools& pools = server.pools;
  Facts facts{{"cell", fmt::format("{} B a token on one GPU, in pages of {}",
                                   with_commas(pools.cells.full.count()), pools.page_tokens)}};
  if (pools.has_window_pool()) {
    facts.push_back(
        {"window cell", fmt::format("{} B, and {} of them for each cell",
                                    with_commas(pools.cells.window.count()), pools.window_ratio)});
  }
  if (pools.has_state_pool()) {
    facts.push_back({"state slot", fmt::format("{} B in {}", with_commas(pools.cells.slot.count()),
                                               server.storage.state.name)});
    if (!pools.fixed_slots) {
      facts.push_back({"state's share", fmt::format("{:.1f}% of the memory for the pools",
                                                    100 * pools.state_share)});
    }
  }
  if (server.weights && server.budget) {
    const Bytes share = server.free_at_start.scaled(server.fraction);
    facts.push_back(
        {"static share", fmt::format("{} free (estimate) × {} = {}", gib(server.free_at_start),
                                     server.fraction, gib(share))});
    facts.push_back({"- weights", gib(*server.weights)});
    facts.push_back(
        {"- rotary table", gib(share - *server.weights - *server.budget) + " (estimate)"});
    facts.push_back({"= for the pools", gib(*server.budget)});
  }
  return facts;
}

/// SGLang would give leftover layers to other stages than the plan does.
void pin_stages(const Server& server, serving::Command& command) {
  if (server.model.layers % server.deployment.layout.pp == 0) {
    return;
  }
  std::vector<int> layers(server.stages.size());
  for (const std::size_t stage : serving::stage_of_each_layer(server.stages)) {
    ++layers[stage];
  }
  command.set_variable("SGLANG_PP_LAYER_PARTITION", fmt::to_string(fmt::join(layers, ",")));
}

std::vector<std::string> launch(const Server& server, Count seq) {
  const SglangOptions& options = server.options;
  const Layout& layout = server.deployment.layout;
  serving::Command command({"python3", "-m", "sglang.launch_server", "--model-path"},
                           server.model.provenance);
  if (const auto limit = server.model.serving.sglang_max_seq; limit && seq > *limit) {
    command.set_variable("SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN", "1");
  }
  pin_stages(server, command);
  command.add("--context-length", seq);
  // With data-parallel attention, SGLang's tensor-parallel size counts all the GPUs of a stage.
  const bool shares_experts = layout.dp > 1 && server.model.serving.has_experts;
  command.add_parallel("--tp-size", shares_experts ? layout.tp * layout.dp : layout.tp);
  command.add_parallel("--pp-size", layout.pp);
  command.add_parallel("--dp-size", layout.dp);
  command.add_if(shares_experts, "--enable-dp-attention");
  command.add("--dtype", server.deployment.dtype);
  const DType& cache = server.storage.precision.key;
  if (cache == nvfp4) {
    command.add("--kv-cache-dtype", "fp4_e2m1");
  } else if (serving::needs_cache_flag(server.model, server.storage.precision)) {
    command.add("--kv-cache-dtype", cache == fp8_ds_mla ? fp8 : cache);
  }
  command.add("--mem-fraction-static", server.fraction);
  command.add("--page-size", options.page_size);
  command.add("--swa-full-tokens-ratio", options.swa_full_tokens_ratio);
  command.add("--mamba-full-memory-ratio", options.mamba_full_memory_ratio);
  command.add("--max-mamba-cache-size", options.max_mamba_cache_size);
  command.add("--mamba-ssm-dtype", options.state_dtype);
  command.add_if(options.disable_radix_cache, "--disable-radix-cache");
  return command.words();
}

}  // namespace

EngineReport describe(const Server& server, const Workload& workload) {
  return {.figures = figures(server, workload.seq),
          .working = working(server),
          .launch = launch(server, workload.seq)};
}

}  // namespace kvsize::sglang
