#pragma once

#include "kvsize/model.hpp"
#include "reader/gguf/metadata.hpp"
#include "reader/llama_cpp/architectures.hpp"

namespace kvsize::gguf {

/// Writes the dimension flags into the metadata, and refuses those that mean nothing for this
/// model. Returns whether the file's tensors have stopped describing it.
bool apply_overrides(const Dimensions& overrides, const llama_cpp::Architecture& architecture,
                     Metadata& metadata);

}  // namespace kvsize::gguf
