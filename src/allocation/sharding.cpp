#include "allocation/sharding.hpp"

#include <algorithm>

#include "core/overloaded.hpp"
#include "core/text.hpp"

namespace kvsize {
namespace {

constexpr int max_tensor_parallel = 256;

/// Layers from `begin` up to `end`.
struct LayerRange {
  int begin = 0;
  int end = 0;

  [[nodiscard]] LayerSet of(const LayerSet& layers) const {
    return {std::lower_bound(layers.begin(), layers.end(), begin),
            std::lower_bound(layers.begin(), layers.end(), end)};
  }
};

/// As in vLLM, leftover layers go one each to the stages before the last, working backwards.
LayerRange stage_layers(int layers, int stages, int stage) {
  const int first_longer = stages - 1 - layers % stages;
  const auto start = [&](int index) {
    return index * (layers / stages) + std::max(0, index - first_longer);
  };
  return {start(stage), stage == stages - 1 ? 2 * max_layers : start(stage + 1)};
}

/// How many ways each layer's K and V projections can be split before they are replicated.
std::vector<Count> kv_ways_by_layer(const Model& model, Count tp) {
  std::vector<Count> ways(static_cast<std::size_t>(model.layers), tp);
  for (const CacheGroup& group : model.cache) {
    if (const auto* attention = std::get_if<Attention>(&group.store)) {
      for (const int layer : group.layers) {
        ways.at(static_cast<std::size_t>(layer)) = std::min(tp, attention->kv_heads);
      }
    }
  }
  return ways;
}

/// One GPU's share of the weights of one stage.
class StageWeights {
 public:
  StageWeights(const Model& model, const Layout& layout, const DType& dtype)
      : layout_(layout), dtype_(dtype), kv_ways_(kv_ways_by_layer(model, layout.tp)) {}

  [[nodiscard]] Bytes share(const TensorGroup& tensor, int layer = -1) const {
    return ceil_div(tensor.bytes_each(dtype_) * tensor.copies, ways(tensor.role, layer));
  }

  [[nodiscard]] Bytes in_layers(const TensorGroup& tensor, const LayerRange& range) const {
    const LayerSet layers = range.of(tensor.layers);
    if (tensor.role != Role::kv_projection) {
      return share(tensor) * std::ssize(layers);
    }
    Bytes sum;
    for (const int layer : layers) {
      sum += share(tensor, layer);
    }
    return sum;
  }

 private:
  [[nodiscard]] Count ways(Role role, int layer) const {
    if (role == Role::replicated || role == Role::latent_down) {
      return 1;
    }
    if (role == Role::kv_projection && layer >= 0 && layer < std::ssize(kv_ways_)) {
      return kv_ways_[static_cast<std::size_t>(layer)];
    }
    return role == Role::expert ? layout_.tp * layout_.dp : layout_.tp;
  }

  Layout layout_;
  DType dtype_;
  std::vector<Count> kv_ways_;
};

Bytes stage_weights(const Weights& weights, const StageWeights& shares, const LayerRange& range,
                    bool is_last) {
  Bytes sum;
  const TensorGroup* token_embedding = nullptr;
  for (const TensorGroup& tensor : weights.tensors) {
    if (!tensor.layers.empty()) {
      sum += shares.in_layers(tensor, range);
    } else if (tensor.role == Role::head ? is_last : range.begin == 0) {
      sum += shares.share(tensor);
    }
    if (tensor.role == Role::embedding && token_embedding == nullptr) {
      token_embedding = &tensor;
    }
  }
  if (weights.tied_head && is_last && range.begin > 0 && token_embedding != nullptr) {
    sum += shares.share(*token_embedding);
  }
  return sum;
}

bool splits(const Store& store, Count tp) {
  const auto divides = [tp](const std::optional<Count>& heads) {
    return !heads || *heads % tp == 0;
  };
  const auto divides_or_repeats = [tp](Count heads) { return heads % tp == 0 || tp % heads == 0; };
  return std::visit(Overloaded{
                        [&](const Attention& attention) {
                          return divides(attention.heads) && divides_or_repeats(attention.kv_heads);
                        },
                        [&](const Latent& latent) { return divides(latent.heads); },
                        [&](const Recurrent& recurrent) {
                          return divides(recurrent.heads) &&
                                 (recurrent.groups == 0 || divides_or_repeats(recurrent.groups));
                        },
                        [](const auto&) { return true; },
                    },
                    store);
}

bool splits(const Model& model, Count tp) {
  return tp >= 1 && tp <= max_tensor_parallel &&
         std::all_of(model.cache.begin(), model.cache.end(),
                     [tp](const CacheGroup& group) { return splits(group.store, tp); });
}

}  // namespace

std::vector<Stage> split_into_stages(const Model& model, const Layout& layout, const DType& dtype,
                                     bool with_draft) {
  const int count = static_cast<int>(layout.pp.value());
  const StageWeights shares(model, layout, dtype);
  std::vector<Stage> stages;
  for (int index = 0; index < count; ++index) {
    const LayerRange range = stage_layers(model.layers, count, index);
    const bool is_last = index == count - 1;
    Stage& stage = stages.emplace_back();
    const auto cut = [&](const std::vector<CacheGroup>& groups) {
      for (const CacheGroup& group : groups) {
        stage.cache.push_back({.store = group.store, .layers = range.of(group.layers)});
      }
    };
    cut(model.cache);
    if (with_draft) {
      cut(model.draft_cache);
    }
    if (!model.weights) {
      continue;
    }
    stage.weights = stage_weights(*model.weights, shares, range, is_last);
    if (with_draft && is_last) {
      for (const TensorGroup& tensor : model.weights->draft) {
        *stage.weights += shares.share(tensor) * (tensor.instances() / tensor.copies);
      }
    }
  }
  return stages;
}

std::vector<Count> valid_tensor_parallel_sizes(const Model& model) {
  std::vector<Count> sizes;
  for (int tp = 1; tp <= max_tensor_parallel; ++tp) {
    if (splits(model, tp)) {
      sizes.emplace_back(tp);
    }
  }
  return sizes;
}

void check_layout(const Model& model, const Layout& layout) {
  if (!splits(model, layout.tp)) {
    fail("--tp {} does not divide the heads of {}; valid sizes are {}", layout.tp, model.name,
         fmt::join(valid_tensor_parallel_sizes(model), ", "));
  }
  if (layout.pp < 1 || layout.pp > model.layers) {
    fail("--pp {} leaves a stage of {} without a layer; valid sizes are 1 to {}", layout.pp,
         model.name, model.layers);
  }
  if (layout.dp < 1) {
    fail("--dp {} is not a number of replicas; use 1 or more", layout.dp);
  }
}

}  // namespace kvsize
