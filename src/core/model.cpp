#include "kvsize/model.hpp"

#include <algorithm>

namespace kvsize {

CacheGroup& add_layer(std::vector<CacheGroup>& groups, int layer, const Store& store) {
  const auto found = std::find_if(groups.begin(), groups.end(), [&](const CacheGroup& group) {
    return group.store == store && group.layers.back() != layer;
  });
  CacheGroup& group = found != groups.end() ? *found : groups.emplace_back(CacheGroup{store});
  group.layers.push_back(layer);
  return group;
}

Count parameter_count(const std::vector<TensorGroup>& tensors) {
  Count sum;
  for (const TensorGroup& tensor : tensors) {
    sum += tensor.parameters();
  }
  return sum;
}

Bytes total_bytes(const std::vector<TensorGroup>& tensors, const DType& dtype) {
  Bytes sum;
  for (const TensorGroup& tensor : tensors) {
    sum += tensor.bytes_each(dtype) * tensor.instances();
  }
  return sum;
}

}  // namespace kvsize
