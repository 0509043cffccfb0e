#pragma once

#include <algorithm>
#include <numeric>

#include "allocation/allocation.hpp"
#include "core/text.hpp"
#include "kvsize/load.hpp"
#include "kvsize/read.hpp"
#include "support/catch.hpp"

namespace kvsize::test {

/// A model under one engine, and the questions that the planner asks of it.
class Served {
 public:
  Served(Model model, const Deployment& deployment)
      : model_(std::move(model)),
        card_(deployment.gpu.memory),
        allocation_(allocate(model_, deployment)) {}
  Served(const std::string& preset, const Deployment& deployment)
      : Served(load_model(preset), deployment) {}

  [[nodiscard]] const Terms& terms() const { return allocation_->terms(); }
  [[nodiscard]] Usage usage(Count seq, Count batch = 1) const {
    return allocation_->usage({.batch = batch, .seq = seq});
  }
  [[nodiscard]] Capacity capacity(Count seq) const {
    return allocation_->capacity({.seq = seq}, usage(seq));
  }
  [[nodiscard]] Bytes headroom(Count seq, Count batch = 1) const {
    const Usage used = usage(seq, batch);
    return card_ - used.reserve - used.weights.value_or(Bytes()) - used.cache;
  }
  [[nodiscard]] bool fits(Count seq, Count batch = 1) const {
    return headroom(seq, batch) >= Bytes();
  }

  /// The report's figures and working, as lines of `label: value`.
  [[nodiscard]] std::string report(Count seq) const {
    const EngineReport report = allocation_->report({.seq = seq});
    std::string text;
    for (const auto* facts : {&report.figures, &report.working}) {
      for (const Fact& fact : *facts) {
        text += fmt::format("{}: {}\n", fact.label, fact.value);
      }
    }
    return text;
  }
  [[nodiscard]] std::string launch(Count seq) const {
    return fmt::to_string(fmt::join(allocation_->report({.seq = seq}).launch, " "));
  }

 private:
  Model model_;
  Bytes card_;
  std::unique_ptr<Allocation> allocation_;
};

inline Deployment on(std::string_view gpu, Engine engine, std::optional<DType> cache = {},
                     Layout layout = {}) {
  return {
      .gpu = find_gpu(gpu), .layout = layout, .cache = {cache, cache}, .engine = std::move(engine)};
}

inline LayerSet layers_from(int first, int count) {
  LayerSet layers(static_cast<std::size_t>(count));
  std::iota(layers.begin(), layers.end(), first);
  return layers;
}

/// A model with runs of `count` layers that keep `store`, and no weights.
inline Model stacked(const std::vector<std::pair<int, Store>>& runs) {
  Model model{.name = "stacked", .dtype = bf16};
  for (const auto& [count, store] : runs) {
    model.cache.push_back({store, layers_from(model.layers, count)});
    model.layers += count;
  }
  return model;
}

/// `model` with weights of exactly `bytes` on every GPU, and no rotary table.
inline Model weighing(Model model, Bytes bytes) {
  model.weights = Weights{.tensors = {{.name = "all", .fixed_bytes = bytes}}};
  model.max_seq.reset();
  return model;
}

inline Attention heads(Count kv_heads, Count dim, std::optional<Window> window = {}) {
  return {.kv_heads = kv_heads, .key_dim = dim, .value_dim = dim, .window = window};
}

}  // namespace kvsize::test
