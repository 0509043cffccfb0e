#include <numeric>

#include "core/text.hpp"
#include "kvsize/model.hpp"

namespace kvsize {
namespace {

Count required(const std::optional<Count>& value, std::string_view flag, Count least = 1) {
  if (!value) {
    fail("a model given by its dimensions needs {}; add it, or name a model with --config", flag);
  }
  if (*value < least) {
    fail("{} is {}; it must be {} or more", flag, *value, least);
  }
  return *value;
}

Attention attention_from(const Dimensions& given) {
  const Count kv_heads = required(given.kv_heads ? given.kv_heads : given.heads, "--heads");
  if (given.heads && *given.heads % kv_heads != 0) {
    fail("--kv-heads {} does not divide --heads {}; each KV head serves a whole group of queries",
         kv_heads, *given.heads);
  }
  if (given.rope_dim) {
    fail("--rope-dim belongs to an MLA latent; add --kv-lora-rank or leave it out");
  }
  const Count head_dim = required(given.head_dim, "--head-dim");
  return {.heads = given.heads, .kv_heads = kv_heads, .key_dim = head_dim, .value_dim = head_dim};
}

Latent latent_from(const Dimensions& given) {
  if (given.kv_heads && given.kv_heads != given.heads && given.kv_heads != Count(1)) {
    fail("--kv-heads does not apply with --kv-lora-rank: all heads share one latent");
  }
  return {.heads = given.heads,
          .rank = required(given.kv_lora_rank, "--kv-lora-rank"),
          .rope_dim = required(given.rope_dim, "--rope-dim (0 for a bare latent)", 0),
          .key_dim = given.head_dim,
          .value_dim = given.head_dim};
}

std::vector<Origin> origins_of(const Dimensions& given) {
  std::vector<Origin> origins;
  const auto add = [&](const char* quantity, const std::optional<Count>& value, const char* flag) {
    if (value) {
      origins.push_back({quantity, fmt::to_string(*value), flag});
    }
  };
  add("layers", given.layers, "--layers");
  add("query heads", given.heads, "--heads");
  add("KV heads", given.kv_heads, "--kv-heads");
  add("head size", given.head_dim, "--head-dim");
  add("latent", given.kv_lora_rank, "--kv-lora-rank");
  add("rotary key", given.rope_dim, "--rope-dim");
  add("window", given.window, "--window");
  return origins;
}

}  // namespace

Model model_from_dimensions(const Dimensions& dimensions) {
  const Count layers = required(dimensions.layers, "--layers");
  if (layers > max_layers) {
    fail("--layers {} is past the limit of {} layers", layers, max_layers);
  }
  CacheGroup group{.layers = LayerSet(static_cast<std::size_t>(layers.value())),
                   .origins = origins_of(dimensions)};
  std::iota(group.layers.begin(), group.layers.end(), 0);
  const auto with_window = [&](auto store) -> Store {
    if (dimensions.window) {
      store.window = Window{required(dimensions.window, "--window")};
    }
    return store;
  };
  group.store = dimensions.kv_lora_rank ? with_window(latent_from(dimensions))
                                        : with_window(attention_from(dimensions));
  return {.name = "custom",
          .provenance = {.location = "flags"},
          .layers = static_cast<int>(layers.value()),
          .cache = {group},
          .weight_notes = {"the weights are unknown; give --params or --weights for a verdict"}};
}

}  // namespace kvsize
