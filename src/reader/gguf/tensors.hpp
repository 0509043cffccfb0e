#pragma once

#include <vector>

#include "kvsize/model.hpp"
#include "reader/gguf/metadata.hpp"

namespace kvsize::gguf {

/// Sets the model's weights and dtype from the tensor tables of all its files, and its vocabulary
/// where that is unknown. `model` has its layers.
void read_tensors(const Metadata& metadata, const std::vector<TensorInfo>& tensors, Model& model);

/// The layers that have tensors, but none of an indexer. Empty if no layer has an indexer's.
LayerSet layers_without_indexer(const std::vector<TensorInfo>& tensors);

}  // namespace kvsize::gguf
