#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kvsize/cache.hpp"

namespace kvsize {

/// What llama.cpp makes of a model, as far as that depends on its family. Readers fill it in.
struct LlamaCppTraits {
  std::optional<std::vector<CacheGroup>> cache;  ///< Where it differs from the model's own.
  std::string unsupported;                       ///< Why its rules are unknown, if they are.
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
