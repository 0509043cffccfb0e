#pragma once

#include <optional>
#include <string>

#include "kvsize/cache.hpp"

namespace kvsize {

/// What llama.cpp makes of a model, as far as that depends on its family. Readers fill it in. The
/// defaults take the model's cache as it is.
struct LlamaCppTraits {
  /// llama.cpp has one window, and its architecture decides which layers use it.
  struct Sliding {
    Count window;
    LayerSet layers;  ///< Empty where it ignores the model's windows.
  };
  /// The widths that size the compute buffer. Zero is none, or unknown.
  struct FeedForward {
    Count dense_width;
    Count expert_width;
    Count active_experts;
  };

  std::string architecture;  ///< Its name in a GGUF file.
  std::string unsupported;   ///< Why there is no answer, if there is none.

  std::optional<Sliding> sliding;
  std::optional<int> first_shared_layer;  ///< Where it ignores the model's own sharing.
  bool expands_latent = false;            ///< It caches K and V for each head of an MLA model.
  bool caches_draft = false;              ///< Draft layers get a cache, even without speculation.
  bool loads_draft = false;               ///< The same for their weights.
  bool lists_draft = false;               ///< They are in the file, so the layer split counts them.
  bool has_flash_attention = true;
  FeedForward feed_forward;
};

enum class FlashAttention { automatic, on, off };

/// llama-server's flags. Unset means its default.
struct LlamaCppOptions {
  std::optional<Count> ctx_size;
  std::optional<Count> ubatch_size;
  bool kv_unified = false;
  bool swa_full = false;
  FlashAttention flash_attention = FlashAttention::automatic;
};

}  // namespace kvsize
