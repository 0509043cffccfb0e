#pragma once

#include "reader/gguf/metadata.hpp"
#include "reader/llama_cpp/architectures.hpp"

namespace kvsize::gguf {

/// Stands in for an architecture that is not in the table. Throws at any sign of a cache that the
/// usual keys do not describe.
llama_cpp::Architecture assume_architecture(const Metadata& metadata,
                                            const std::vector<TensorInfo>& tensors);

}  // namespace kvsize::gguf
