#pragma once

#include "kvsize/model.hpp"
#include "reader/gguf/header.hpp"
#include "reader/gguf/metadata.hpp"
#include "reader/llama_cpp/traits.hpp"

namespace kvsize::gguf {

/// Sets the model's layers, cache and draft cache as its architecture has them.
void read_layers(const Metadata& metadata, const llama_cpp::Architecture& architecture,
                 const llama_cpp::Declared& declared, const Header& header, Model& model);

}  // namespace kvsize::gguf
