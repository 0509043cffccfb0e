#include "cli/engine_flags.hpp"

#include <array>

#include "kvsize/parse.hpp"

namespace kvsize::cli {
namespace {

Engine parse_engine(Text text) {
  const std::string name = lowercase(trim(text));
  if (name == "vllm" || (name.starts_with("vllm@") && name.size() > 5)) {
    return VllmOptions{.version = name == "vllm" ? "" : name.substr(5)};
  }
  if (name == "sglang") {
    return SglangOptions{};
  }
  if (name == "llama.cpp" || name == "llamacpp" || name == "llama-cpp" || name == "llama-server") {
    return LlamaCppOptions{};
  }
  if (name == "minimum" || name == "none") {
    return Minimum{};
  }
  fail("'{}' is not a known engine; use vllm, vllm@VERSION, sglang, llama.cpp or minimum", text);
}

FlashAttention parse_flash_attention(Text text) {
  const std::string word = lowercase(text);
  if (word != "on" && word != "off" && word != "auto") {
    fail("'{}' is not a setting; use on, off or auto", text);
  }
  return word == "on"    ? FlashAttention::on
         : word == "off" ? FlashAttention::off
                         : FlashAttention::automatic;
}

constexpr auto engine_flags = std::to_array<Flag>({
    {"--engine", "ENGINES",
     "Size what an engine allocates: vllm, vllm@VERSION, sglang or llama.cpp. A list sets them "
     "side "
     "by side, and may include minimum, which is no engine.",
     [](Job& job, Text text) {
       job.engines.clear();
       for (const Text name : split(text, ',')) {
         job.engines.push_back(parse_engine(name));
       }
     }},
});

constexpr auto vllm_flags = std::to_array<Flag>({
    {"--gpu-memory-utilization", "FRACTION", "The share of the card that vLLM takes.",
     [](Job& job, Text text) { job.vllm.gpu_memory_utilization = parse_fraction(text); }},
    {"--kv-cache-memory,--kv-cache-memory-bytes", "SIZE",
     "Memory for the cache on each GPU, as a log gives it. Replaces the estimate.",
     [](Job& job, Text text) { job.vllm.kv_cache_memory = parse_size(text); }},
    {"--max-num-batched-tokens", "N", "Tokens in one step.",
     [](Job& job, Text text) { job.vllm.max_num_batched_tokens = parse_count(text); }},
    {"--max-num-seqs", "N", "Sequences in one step.",
     [](Job& job, Text text) { job.vllm.max_num_seqs = parse_count(text); }},
    {"--block-size", "N", "Tokens in a block of the cache.",
     [](Job& job, Text text) { job.vllm.block_size = parse_count(text); }},
    {"--no-prefix-caching,--no-enable-prefix-caching", "", "Switch prefix caching off.",
     [](Job& job, Text) { job.vllm.no_prefix_caching = true; }},
    {"--speculative-tokens", "N", "Speculate with the model's own draft (MTP) layers.",
     [](Job& job, Text text) { job.vllm.speculative_tokens = parse_count(text, 0); }},
});

constexpr auto sglang_flags = std::to_array<Flag>({
    {"--mem-fraction-static", "FRACTION", "The share of the card for weights and cache.",
     [](Job& job, Text text) { job.sglang.mem_fraction_static = parse_fraction(text); }},
});

constexpr auto llama_cpp_flags = std::to_array<Flag>({
    {"--ctx-size", "N",
     "Tokens over all --batch slots; 0 is the trained length. Default: batch times seq.",
     [](Job& job, Text text) { job.llama_cpp.ctx_size = parse_count(text, 0); }},
    {"--ubatch-size", "N", "Tokens in one step. Default: 512.",
     [](Job& job, Text text) { job.llama_cpp.ubatch_size = parse_count(text); }},
    {"--kv-unified", "", "One cache that all slots share.",
     [](Job& job, Text) { job.llama_cpp.kv_unified = true; }},
    {"--swa-full", "", "Keep every token in sliding-window layers too.",
     [](Job& job, Text) { job.llama_cpp.swa_full = true; }},
    {"--flash-attn", "on|off|auto", "Flash attention. Default: auto.",
     [](Job& job, Text text) { job.llama_cpp.flash_attention = parse_flash_attention(text); }},
});

}  // namespace

std::vector<FlagGroup> engine_flag_groups() {
  return {{"Engine", engine_flags},
          {"With --engine vllm", vllm_flags, "vllm"},
          {"With --engine sglang", sglang_flags, "sglang"},
          {"With --engine llama.cpp", llama_cpp_flags, "llama.cpp"}};
}

}  // namespace kvsize::cli
