#include "plan/layout_search.hpp"

#include "allocation/sharding.hpp"
#include "kvsize/plan.hpp"
#include "plan/fit.hpp"

namespace kvsize {

std::optional<Layout> LayoutLadder::at(std::size_t rung) {
  while (rung >= layouts_.size() && gpus_listed_ < max_searched_gpus) {
    // Among layouts of one size, tensor parallelism is the most usual and replicas the least.
    const int gpus = ++gpus_listed_;
    for (int dp = 1; dp <= gpus; ++dp) {
      for (int pp = 1; gpus % dp == 0 && pp <= std::min(gpus / dp, model_.layers); ++pp) {
        if (gpus / dp % pp == 0 && splits_by_tensor(model_, gpus / dp / pp)) {
          layouts_.push_back({.tp = gpus / dp / pp, .pp = pp, .dp = dp});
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
      terms_(terms),
      ladder_(ladder),
      allocations_kept_(allocations_kept) {
  const auto* minimum = std::get_if<Minimum>(&deployment.engine);
  for (const TensorGroup& tensor : model.weights->tensors) {
    if (minimum == nullptr && (tensor.role == Role::embedding || tensor.role == Role::tower)) {
      continue;  // An engine may keep these off the GPU.
    }
    const Bytes bytes = tensor.bytes_each(terms.precision.model) * tensor.instances();
    (tensor.role == Role::expert ? expert_bytes_ : other_weight_bytes_) += bytes.count().real();
  }
  if (minimum != nullptr) {
    least_reserve_ = reserve_on(deployment.gpu, {.tp = 2}, *minimum);
  }
}

std::size_t LayoutSearch::first_rung(const Workload& workload, std::size_t start) {
  const Bytes card = deployment_.gpu.memory;
  const double cache = terms_.formula.size(workload).sum().count().real();
  // The fullest GPU holds at least the average, which rules out most layouts at no cost.
  const auto may_hold = [&](const Layout& layout) {
    const double in_all = expert_bytes_ + cache + other_weight_bytes_ * layout.dp.real();
    const Bytes usable = layout.gpus() == 1 ? card : card - least_reserve_;
    return in_all <= usable.count().real() * layout.gpus().real() * (1 + 1e-9);
  };
  for (std::size_t rung = start;; ++rung) {
    const std::optional<Layout> layout = ladder_.at(rung);
    if (!layout) {
      return rung;
    }
    const Allocation* allocation = may_hold(*layout) ? allocation_at(rung, *layout) : nullptr;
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
