#include <algorithm>
#include <functional>

#include "core/text.hpp"
#include "kvsize/what_if.hpp"

namespace kvsize {
namespace {

constexpr int max_compared_heads = 4096;

/// The store as plain attention, if it is attention or a latent whose heads are known.
std::optional<Attention> as_attention(const Store& store) {
  if (const auto* attention = std::get_if<Attention>(&store)) {
    return *attention;
  }
  const auto* latent = std::get_if<Latent>(&store);
  if (latent == nullptr || !latent->key_dim || !latent->value_dim || latent->tokens_per_entry > 1) {
    return std::nullopt;
  }
  return Attention{latent->heads, 1, *latent->key_dim, *latent->value_dim, latent->window};
}

bool makes_keys_or_values(const TensorGroup& tensor) {
  return !tensor.layers.empty() &&
         (tensor.role == Role::kv_projection || tensor.role == Role::latent_down ||
          tensor.role == Role::latent_up);
}

/// Moves the layers of `tensor` that are in `layers` to a tensor of their own.
TensorGroup take_layers(TensorGroup& tensor, const LayerSet& layers) {
  const auto is_taken = [&](int layer) {
    return std::binary_search(layers.begin(), layers.end(), layer);
  };
  TensorGroup taken = tensor;
  std::erase_if(taken.layers, std::not_fn(is_taken));
  std::erase_if(tensor.layers, is_taken);
  return taken;
}

void resize(TensorGroup& tensor, Count rows, Count columns) {
  if (tensor.fixed_bytes && tensor.rows > 0) {
    tensor.fixed_bytes =
        tensor.fixed_bytes->scaled((rows * columns).real() / (tensor.rows * tensor.columns).real());
  }
  tensor.rows = rows;
  tensor.columns = columns;
}

/// Resizes a tensor that feeds `before` so that it feeds `after`. False if it is no longer needed.
bool refit(TensorGroup& tensor, const Store& before, const Attention& after) {
  if (const auto* attention = std::get_if<Attention>(&before)) {
    // Projections and their biases are as long as the layer has KV heads.
    if (tensor.rows % attention->kv_heads == 0) {
      resize(tensor, tensor.rows / attention->kv_heads * after.kv_heads, tensor.columns);
    } else {
      resize(tensor, tensor.rows, tensor.columns * after.kv_heads / attention->kv_heads);
    }
    return true;
  }
  // The matrix that made the latent from the hidden state now makes K and V.
  const bool kept = tensor.role == Role::latent_down && tensor.linear;
  resize(tensor, after.kv_width(), tensor.columns);
  tensor.role = Role::kv_projection;
  return kept;
}

void refit_weights(Weights& weights, const std::vector<CacheGroup>& before,
                   const std::vector<CacheGroup>& after) {
  std::vector<TensorGroup> refitted;
  for (TensorGroup& tensor : weights.tensors) {
    const bool affected = makes_keys_or_values(tensor);
    for (std::size_t i = 0; affected && i < after.size(); ++i) {
      if (const auto* attention = std::get_if<Attention>(&after[i].store)) {
        TensorGroup part = take_layers(tensor, after[i].layers);
        if (!part.layers.empty() && refit(part, before[i].store, *attention)) {
          refitted.push_back(std::move(part));
        }
      }
    }
    if (!affected || !tensor.layers.empty()) {
      refitted.push_back(std::move(tensor));
    }
  }
  weights.tensors = std::move(refitted);
  weights.checkpoint_bytes.reset();
  if (weights.source == WeightSource::read) {
    weights.source = WeightSource::computed;
  }
}

bool same_stores(const std::vector<CacheGroup>& a, const std::vector<CacheGroup>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const CacheGroup& x, const CacheGroup& y) { return x.store == y.store; });
}

Model with_cache(Model model, std::vector<CacheGroup> cache, std::optional<Count> kv_heads) {
  if (model.weights) {
    refit_weights(*model.weights, model.cache, cache);
  }
  model.provenance.forget_checkpoint();
  model.cache = std::move(cache);
  model.draft_cache = with_kv_heads(model.draft_cache, kv_heads).value_or(model.draft_cache);
  return model;
}

}  // namespace

std::optional<std::vector<CacheGroup>> with_kv_heads(std::vector<CacheGroup> cache,
                                                     std::optional<Count> kv_heads) {
  for (CacheGroup& group : cache) {
    if (!std::holds_alternative<Attention>(group.store) &&
        !std::holds_alternative<Latent>(group.store)) {
      continue;
    }
    std::optional<Attention> attention = as_attention(group.store);
    if (!attention || !attention->heads || *attention->heads % kv_heads.value_or(1) != 0) {
      return std::nullopt;
    }
    attention->kv_heads = kv_heads.value_or(*attention->heads);
    group = {.store = *attention, .layers = std::move(group.layers)};
  }
  return cache;
}

std::vector<Variant> attention_variants(const Model& model) {
  Count most_heads;
  for (const CacheGroup& group : model.cache) {
    if (const auto attention = as_attention(group.store)) {
      most_heads = std::max(most_heads, attention->heads.value_or(0));
    }
  }
  if (most_heads == 0 || most_heads > max_compared_heads || !with_kv_heads(model.cache, {})) {
    fail(
        "--compare needs uncompressed attention with a known head size and up to {} query heads, "
        "which {} lacks; give --heads and --head-dim, or leave it out",
        max_compared_heads, model.name);
  }
  std::vector<Variant> variants;
  bool has_own = false;
  for (Count count = most_heads; count >= 1; count -= 1) {
    const auto kv_heads = count == most_heads ? std::nullopt : std::optional(count);
    const auto cache = with_kv_heads(model.cache, kv_heads);
    if (!cache) {
      continue;
    }
    const std::string label = !kv_heads ? "MHA" : count == 1 ? "MQA" : fmt::format("GQA-{}", count);
    if (!has_own && same_stores(*cache, model.cache)) {
      has_own = true;
      variants.push_back({label + " as is", model});
    } else {
      variants.push_back({label, with_cache(model, *cache, kv_heads)});
    }
  }
  if (!has_own) {
    variants.push_back({"as is", model});
  }
  return variants;
}

}  // namespace kvsize
