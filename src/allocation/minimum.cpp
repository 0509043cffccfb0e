#include <algorithm>

#include "allocation/allocation.hpp"
#include "allocation/sharding.hpp"

namespace kvsize {
namespace {

/// Holds exactly what the architecture needs, with no blocks or padding.
class MinimumAllocation final : public Allocation {
 public:
  MinimumAllocation(const Model& model, const Deployment& deployment, Bytes reserve)
      : Allocation(architecture_terms(model, deployment)),
        memory_(deployment.gpu.memory),
        reserve_(reserve),
        replicas_(deployment.layout.dp) {
    const Precision& precision = terms().precision;
    for (const Stage& stage : split_into_stages(model, deployment.layout, precision.model)) {
      add_rank({CacheFormula(stage.cache, precision, deployment.layout.tp), stage.weights});
    }
  }

  [[nodiscard]] Usage usage(const Workload& workload) const override {
    Usage usage{.total = terms().formula.size(workload), .reserve = reserve_};
    Workload share = workload;
    share.batch = ceil_div(workload.batch, replicas_);
    Bytes fullest(-1);
    for (const Rank& rank : ranks_) {
      const Bytes cache = rank.cache.size(share).sum();
      const Bytes required = cache + rank.weights.value_or(Bytes());
      if (required > fullest) {
        fullest = required;
        usage.cache = cache;
        usage.weights = rank.weights;
      }
    }
    return usage;
  }

  [[nodiscard]] Capacity capacity(const Workload& workload, const Usage& usage) const override {
    if (!usage.weights) {
      return {};
    }
    Capacity capacity{.budget = budget(*usage.weights)};
    Workload one = workload;
    one.batch = 1;
    for (const Rank& rank : ranks_) {
      const Bytes each = rank.cache.size(one).sum();
      if (each > Bytes()) {
        const double sequences =
            budget(*rank.weights).count().real() / each.count().real() * replicas_.real();
        capacity.concurrency = std::min(sequences, capacity.concurrency.value_or(sequences));
      }
    }
    if (capacity.concurrency) {
      // Past this a token count means nothing, and would not fit an integer.
      const double tokens = std::min(*capacity.concurrency * workload.seq.real(), 9e18);
      capacity.tokens = static_cast<std::int64_t>(tokens);
    }
    return capacity;
  }

 private:
  struct Rank {
    CacheFormula cache;
    std::optional<Bytes> weights;
  };

  /// Of stages with the same cache, only the one with the most weights can be the fullest.
  void add_rank(Rank rank) {
    for (Rank& known : ranks_) {
      if (known.cache == rank.cache) {
        known.weights = std::max(known.weights, rank.weights);
        return;
      }
    }
    ranks_.push_back(std::move(rank));
  }

  [[nodiscard]] Bytes budget(Bytes weights) const {
    return std::max(Bytes(), memory_ - reserve_ - weights);
  }

  Bytes memory_;
  Bytes reserve_;
  Count replicas_;
  std::vector<Rank> ranks_;
};

}  // namespace

Bytes reserve_on(const Gpu& gpu, const Layout& layout, const Minimum& options) {
  // The default share is what vLLM leaves, and the rest was fitted to its logs.
  const Reserve reserve = options.reserve.value_or(
      Reserve{.fixed = gibibytes(layout.gpus() > 1 ? 4.5 : 2), .share = 0.08});
  return reserve.fixed + gpu.memory.scaled(reserve.share);
}

std::unique_ptr<Allocation> allocate(const Model& model, const Deployment& deployment,
                                     const Minimum& options) {
  return std::make_unique<MinimumAllocation>(
      model, deployment, reserve_on(deployment.gpu, deployment.layout, options));
}

}  // namespace kvsize
