#include "plan/layout_search.hpp"

#include <span>

#include "allocation/sharding.hpp"
#include "kvsize/plan.hpp"
#include "plan/fit.hpp"

namespace kvsize {

std::optional<Layout> LayoutLadder::at(std::size_t rung) {
  while (rung >= layouts_.size() && gpus_listed_ < max_searched_gpus) {
    // Among layouts of one size, tensor parallelism is the most usual and replicas the least.
    const int gpus = ++gpus_listed_;
    if (splits_by_tensor(model_, gpus)) {
      tensor_sizes_.insert(tensor_sizes_.begin(), gpus);
    }
    for (int dp = 1; dp <= gpus; ++dp) {
      for (const int tp : gpus % dp == 0 ? tensor_sizes_ : std::span<const int>()) {
        if (gpus / dp % tp == 0 && gpus / dp / tp <= model_.layers) {
          layouts_.push_back({.tp = tp, .pp = gpus / dp / tp, .dp = dp});
        }
      }
    }
  }
  return rung < layouts_.size() ? std::optional(layouts_[rung]) : std::nullopt;
}

LayoutSearch::LayoutSearch(const Model& model, const Deployment& deployment, const Terms& terms,
                           LayoutLadder& ladder, std::size_t allocations_kept)
    : model_(model),
      deployment_(deployment),
      floor_(model, deployment, terms),
      ladder_(ladder),
      allocations_kept_(allocations_kept) {}

std::size_t LayoutSearch::first_rung(const Workload& workload, std::size_t start) {
  const Bytes card = deployment_.gpu.memory;
  for (std::size_t rung = start;; ++rung) {
    const std::optional<Layout> layout = ladder_.at(rung);
    if (!layout) {
      return rung;
    }
    const bool may_hold = floor_.on(*layout, workload) <= card.count().real();
    const Allocation* allocation = may_hold ? allocation_at(rung, *layout) : nullptr;
    if (allocation != nullptr && holds(*allocation, card, workload)) {
      return rung;
    }
  }
}

const Allocation* LayoutSearch::allocation_at(std::size_t rung, const Layout& layout) {
  if (const auto known = allocations_.find(rung); known != allocations_.end()) {
    return known->second.get();
  }
  if (allocations_.size() >= allocations_kept_) {
    allocations_.clear();
  }
  std::unique_ptr<Allocation>& allocation = allocations_[rung];
  deployment_.layout = layout;
  try {
    allocation = allocate(model_, deployment_);
  } catch (const Error&) {
    return nullptr;  // The engine does not take this layout.
  }
  return allocation.get();
}

}  // namespace kvsize
