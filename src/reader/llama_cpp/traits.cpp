#include "reader/llama_cpp/traits.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "reader/config/config.hpp"

namespace kvsize::llama_cpp {
namespace {

using When = WindowRule::When;

/// Kimi K3 has the model_type of Kimi Linear, but this makes it a later architecture.
constexpr Keys attention_residuals = "attn_res_block_size";

bool slides(const WindowRule& rule, const Declared& declared) {
  switch (rule.when) {
    case When::always:
      return true;
    case When::if_declared:
      return declared.window > 0;
    case When::unless_zero:
      return declared.window != 0;
    case When::at_64_blocks:
      return declared.blocks == 64;
    case When::never:
      break;
  }
  return false;
}

/// Sets `sliding`, or `unsupported` where llama.cpp stops at such a file.
void apply_window_rule(const WindowRule& rule, const Declared& declared, LlamaCppTraits& traits) {
  LlamaCppTraits::Sliding& sliding = traits.sliding.emplace();
  if (!slides(rule, declared)) {
    return;
  }
  if (rule.listed) {
    sliding.layers = declared.sliding_layers.value_or(LayerSet());
  } else {
    const Count period = rule.period == 0 ? 0 : declared.period.value_or(rule.period);
    sliding.layers = periodic_layers(declared.blocks, period, rule.full_first);
  }
  const auto window = rule.fixed ? Count(rule.usual_window) : declared_window(rule, declared);
  sliding.window = window.value_or(0);
  if (!window || sliding.layers.empty()) {
    traits.unsupported = fmt::format(
        "it needs a sliding window and layers that use it in a {} model", traits.architecture);
  }
}

/// The converter declares the model's own window. It writes no period, so llama.cpp takes its own.
void declare_windows(const Model& model, const WindowRule& rule, Declared& declared) {
  LayerSet& layers = declared.sliding_layers.emplace();
  for (const CacheGroup& group : model.cache) {
    const auto* attention = std::get_if<Attention>(&group.store);
    if (attention != nullptr && attention->window) {
      declared.window = attention->window->tokens;
      layers.insert(layers.end(), group.layers.begin(), group.layers.end());
    }
  }
  std::sort(layers.begin(), layers.end());
  if (!declared.window && rule.when == When::unless_zero) {
    declared.window = 0;
  }
}

/// The largest number under `keys`. These only feed an estimate, so nothing here is refused.
Count widest(const Config& text, Keys keys) {
  const auto value = text.find(keys);
  if (!value) {
    return 0;
  }
  Count width;
  for (const Value& item : value->is_list() ? value->items() : std::vector{*value}) {
    if (item.is_number() && item.number() > 0 && item.number() < 1e9) {
      width = std::max<Count>(width, static_cast<std::int64_t>(item.number()));
    }
  }
  return width;
}

LlamaCppTraits::FeedForward feed_forward_of(const Config& text) {
  constexpr Keys dense = "intermediate_size|ffn_hidden_size|n_inner|ffn_config.ffn_hidden_size";
  const Count expert_width = widest(text, "moe_intermediate_size|expert_intermediate_size");
  return {.dense_width = std::max(widest(text, dense), widest(text, "intermediate_size_mlp")),
          .expert_width = expert_width > 0 ? expert_width : widest(text, dense),
          .active_experts = widest(text,
                                   "num_experts_per_tok|num_experts_per_token|experts_per_token|"
                                   "top_k_experts|moe_top_k|moe_topk|moe_k|ffn_config.moe_top_k")};
}

}  // namespace

std::optional<Count> declared_window(const WindowRule& rule, const Declared& declared) {
  if (!declared.window && rule.usual_window > 0 && slides(rule, declared)) {
    return rule.usual_window;
  }
  return declared.window;
}

LlamaCppTraits traits_of(const Architecture& architecture, const Declared& declared) {
  if (!architecture.served) {
    return unknown_traits("general.architecture", architecture.name);
  }
  const Draft draft = architecture.draft;
  LlamaCppTraits traits{.architecture = std::string(architecture.name),
                        .first_shared_layer = architecture.first_shared_layer,
                        .expands_latent = architecture.latents != Latents::kept_if_converted ||
                                          !declared.latent_is_converted,
                        .caches_draft = draft == Draft::unrecognized || draft == Draft::cached,
                        .loads_draft = draft == Draft::unrecognized || draft == Draft::loaded,
                        .lists_draft = true,
                        .has_flash_attention = architecture.has_flash_attention,
                        .feed_forward = declared.feed_forward};
  apply_window_rule(architecture.windows, declared, traits);
  return traits;
}

LlamaCppTraits unknown_traits(std::string_view key, std::string_view value) {
  return {.unsupported = fmt::format("no rules are known for {} '{}'", key, value)};
}

LlamaCppTraits converted_traits(const Config& text, const Model& model,
                                std::string_view model_type) {
  // Mistral's params.json converts to llama or, with a latent, to deepseek2.
  const Architecture* architecture = model_type == "params.json" && text.has("kv_lora_rank")
                                         ? find_architecture("deepseek2")
                                         : architecture_of_model_type(model_type);
  if (architecture == nullptr) {
    return unknown_traits("model_type", model_type);
  }
  if (text.is_truthy(attention_residuals)) {
    return {.unsupported =
                fmt::format("no rules are known for a model with {}", attention_residuals)};
  }
  const bool keeps_draft = architecture->draft != Draft::unrecognized;
  Declared declared{.blocks = model.layers, .feed_forward = feed_forward_of(text)};
  for (const CacheGroup& group : model.draft_cache) {
    if (keeps_draft) {
      declared.blocks = std::max(declared.blocks, group.layers.back() + 1);
    }
  }
  declare_windows(model, architecture->windows, declared);
  LlamaCppTraits traits = traits_of(*architecture, declared);
  if (!keeps_draft) {
    traits.caches_draft = traits.loads_draft = traits.lists_draft = false;
  }
  return traits;
}

}  // namespace kvsize::llama_cpp
