#include "allocation/llama_cpp/server.hpp"
#include "core/text.hpp"

namespace kvsize::llama_cpp {
namespace {

using Words = std::vector<std::string>;

/// The log has every size in MiB.
std::string mib(Bytes bytes) { return fmt::format("{:.2f} MiB", bytes.gib() * 1024); }

std::vector<Fact> figures(const Server& server, const Context& context) {
  std::vector<Fact> facts{{"n_ctx", fmt::format("{} (n_ctx_seq {})", with_commas(context.tokens()),
                                                with_commas(context.cells))}};
  const auto add_cache = [&](std::string label, const KvCache& cache, Count cells) {
    if (cache.layers > 0) {
      facts.push_back(
          {std::move(label), fmt::format("{} ({} cells, {} layers, {}/{} seqs)",
                                         mib(cache.cell() * cells * context.streams), cells,
                                         cache.layers, context.slots, context.streams)});
    }
  };
  add_cache("KV cache", server.buffers.full(), context.cells);
  add_cache("SWA KV cache", server.buffers.sliding(), context.window_cells);
  if (const Count layers = server.buffers.recurrent_layers(); layers > 0) {
    facts.push_back({"recurrent state",
                     fmt::format("{} ({} layers, {} seqs)", mib(server.buffers.size(context).state),
                                 layers, context.slots)});
  }
  facts.push_back(
      {"compute buffer", fmt::format("{:.0f} MiB, an estimate within {:.0f} MiB",
                                     server.overhead.compute_buffer(context, true).gib() * 1024,
                                     Overhead::error(server.settings).gib() * 1024)});
  return facts;
}

void add_cells(const Server& server, const Context& context, std::vector<Fact>& facts) {
  const Settings& settings = server.settings;
  facts.push_back(
      {"cells in a stream",
       fmt::format("{} / {} {}, up to a multiple of 256 = {}", with_commas(context.asked),
                   context.streams, settings.kv_unified ? "unified stream" : "slots",
                   with_commas(context.cells))});
  if (server.buffers.sliding().layers > 0) {
    const std::string rule =
        settings.swa_full ? "all cells (--swa-full)"
                          : fmt::format("min(cells, {} × {} + ubatch {}), padded", settings.window,
                                        context.slots / context.streams, context.ubatch);
    facts.push_back(
        {"cells in a window", fmt::format("{} = {}", rule, with_commas(context.window_cells))});
  }
  for (const auto& [label, cache] : {std::pair{"one cell", server.buffers.full()},
                                     {"one window cell", server.buffers.sliding()}}) {
    if (cache.layers > 0) {
      facts.push_back(
          {label, fmt::format("K {} B + V {} B over {} layers", with_commas(cache.key.count()),
                              with_commas(cache.value.count()), cache.layers)});
    }
  }
}

std::vector<Fact> working(const Server& server, const Context& context) {
  std::vector<Fact> facts{{"rules", fmt::format("build {}, flash attention {}", build,
                                                server.settings.flash_attention ? "on" : "off")}};
  add_cells(server, context, facts);
  const std::vector<Device>& devices = server.placement.devices;
  for (const Device& device : devices) {
    facts.push_back({fmt::format("GPU {}", &device - devices.data()),
                     fmt::format("{} layers, weights {}, cache {}", device.blocks,
                                 device.weights ? mib(*device.weights) : "unknown",
                                 mib(device.buffers.size(context).sum()))});
  }
  if (server.placement.on_host > Bytes()) {
    facts.push_back(
        {"in host memory", fmt::format("{} of input embeddings", mib(server.placement.on_host))});
  }
  facts.push_back(
      {"GPU runtime", fmt::format("{}, an allowance", mib(server.overhead.runtime(context)))});
  return facts;
}

Words model_words(const Provenance& from) {
  if (!from.is_gguf() || from.target.empty()) {
    return {"-m", "MODEL.gguf"};
  }
  if (from.kind != Provenance::Kind::hub) {
    return {"-m", from.target};
  }
  if (from.revision.empty()) {
    return {"--hf-repo", from.target, "--hf-file", from.file};
  }
  // --hf-repo takes no revision.
  return {"--model-url", fmt::format("https://huggingface.co/{}/resolve/{}/{}", from.target,
                                     from.revision, from.file)};
}

Words launch(const Model& model, const Server& server, const LlamaCppOptions& options,
             const Context& context, Count seq) {
  const Settings& settings = server.settings;
  Words words = model_words(model.provenance);
  words.insert(words.begin(), "llama-server");
  const auto add = [&](bool needed, std::initializer_list<std::string> more) {
    if (needed) {
      words.insert(words.end(), more);
    }
  };
  const std::string ubatch = fmt::to_string(settings.ubatch);
  add(true,
      {"-c", fmt::to_string(context.asked), "-np", fmt::to_string(context.slots), "-ngl", "all"});
  add(server.buffers.size(context).sum() == Bytes(), {"--embeddings"});
  add(settings.kv_unified, {"--kv-unified"});
  add(settings.swa_full, {"--swa-full"});
  add(settings.key != fp16, {"-ctk", std::string(cache_type_name(settings.key))});
  add(settings.value != fp16, {"-ctv", std::string(cache_type_name(settings.value))});
  add(options.flash_attention != FlashAttention::automatic,
      {"-fa", settings.flash_attention ? "on" : "off"});
  add(settings.ubatch > default_logical_batch, {"-b", ubatch});
  add(settings.ubatch != default_ubatch, {"-ub", ubatch});
  const std::vector<int> shares(server.placement.devices.size(), 1);
  add(shares.size() > 1, {"--tensor-split", fmt::to_string(fmt::join(shares, ","))});
  // The server cuts a slot to the trained length unless the model is said to take more.
  const std::string& architecture = model.llama_cpp.architecture;
  add(seq > model.max_seq.value_or(seq) && !architecture.empty(),
      {"--override-kv", fmt::format("{}.context_length=int:{}", architecture, seq)});
  return words;
}

}  // namespace

EngineReport report_on(const Model& model, const Server& server, const LlamaCppOptions& options,
                       const Workload& workload) {
  const Context context = server.settings.context(workload);
  return {.figures = figures(server, context),
          .working = working(server, context),
          .launch = launch(model, server, options, context, workload.seq)};
}

}  // namespace kvsize::llama_cpp
