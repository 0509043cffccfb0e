#pragma once

#include <vector>

#include "kvsize/model.hpp"
#include "reader/gguf/metadata.hpp"

namespace kvsize::gguf {

/// Sets the model's weights and dtype from the tensor tables of all its files, and its vocabulary
/// where that is unknown. `model` has its layers.
void read_tensors(const Metadata& metadata, const std::vector<TensorInfo>& tensors, Model& model);

}  // namespace kvsize::gguf
