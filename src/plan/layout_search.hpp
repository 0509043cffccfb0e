#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "allocation/allocation.hpp"
#include "plan/memory_floor.hpp"

namespace kvsize {

/// The valid layouts of one model in order of GPU count, listed only as far as searches reach.
class LayoutLadder {
 public:
  explicit LayoutLadder(const Model& model) : model_(model) {}

  /// Unset past `max_searched_gpus`.
  std::optional<Layout> at(std::size_t rung);

 private:
  const Model& model_;
  std::vector<Layout> layouts_;
  std::vector<int> tensor_sizes_;  ///< The valid ones so far, from the largest.
  int gpus_listed_ = 0;
};

/// Finds the smallest layout of one kind of GPU that holds a workload.
class LayoutSearch {
 public:
  /// `terms` are those of the deployment's own allocation, and its weights must be known.
  LayoutSearch(const Model& model, const Deployment& deployment, const Terms& terms,
               LayoutLadder& ladder, std::size_t allocations_kept);

  /// The first rung from `start` on that holds the workload, or the end of the ladder.
  std::size_t first_rung(const Workload& workload, std::size_t start);

 private:
  const Allocation* allocation_at(std::size_t rung, const Layout& layout);

  const Model& model_;
  Deployment deployment_;
  MemoryFloor floor_;
  LayoutLadder& ladder_;
  std::size_t allocations_kept_;
  std::unordered_map<std::size_t, std::unique_ptr<Allocation>> allocations_;
};

}  // namespace kvsize
