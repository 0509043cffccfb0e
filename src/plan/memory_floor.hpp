#pragma once

#include <map>

#include "allocation/allocation.hpp"

namespace kvsize {

/// The least memory that a layout's fullest GPU can need. It takes a few multiplications, and
/// spares a search from allocating the many layouts that are plainly too small.
class MemoryFloor {
 public:
  /// `terms` are those of the deployment's own allocation, and its weights must be known.
  MemoryFloor(const Model& model, const Deployment& deployment, const Terms& terms);

  /// In bytes, with the reserve where that is known beforehand.
  double on(const Layout& layout, const Workload& workload);

 private:
  /// Weights in bytes, by how a layout spreads them.
  struct Load {
    double experts = 0;
    double others = 0;

    [[nodiscard]] double per_rank(const Layout& layout) const {
      return (experts / layout.dp.real() + others) / layout.tp.real();
    }
  };

  void find_heavy_layers(std::vector<Load> layers);
  double cache_per_rank(Count tp, const Workload& workload);

  const Model& model_;
  const Terms& terms_;
  bool has_engine_;
  Bytes reserve_;  ///< On each of several GPUs.
  Load all_;
  Count heavy_layers_;
  Load each_heavy_layer_;  ///< At least.
  std::map<Count, CacheFormula> cache_by_tp_;
};

}  // namespace kvsize
