#pragma once

#include <optional>
#include <string_view>

#include "kvsize/model.hpp"
#include "reader/llama_cpp/architectures.hpp"

namespace kvsize {
class Config;
}

namespace kvsize::llama_cpp {

/// What a GGUF file declares, or would declare once converted.
struct Declared {
  int blocks = 0;  ///< Draft layers included.
  std::optional<Count> window;
  std::optional<Count> period;
  std::optional<LayerSet> sliding_layers;
  bool latent_is_converted = true;  ///< Older files have only the expanded K and V.
  LlamaCppTraits::FeedForward feed_forward;
};

/// The window that a file has, by its own keys or else by its architecture.
std::optional<Count> declared_window(const WindowRule& rule, const Declared& declared);

/// What llama.cpp makes of a file.
LlamaCppTraits traits_of(const Architecture& architecture, const Declared& declared);

/// The traits of a model that llama.cpp does not know by `value` of `key`.
LlamaCppTraits unknown_traits(std::string_view key, std::string_view value);

/// What llama.cpp would make of a config's model once converted. `model` has its caches.
LlamaCppTraits converted_traits(const Config& text, const Model& model,
                                std::string_view model_type);

}  // namespace kvsize::llama_cpp
