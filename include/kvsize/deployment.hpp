#pragma once

#include <optional>
#include <variant>

#include "kvsize/dtype.hpp"
#include "kvsize/gpu.hpp"
#include "kvsize/llama_cpp.hpp"
#include "kvsize/serving.hpp"

namespace kvsize {

struct Workload {
  Count batch = 1;
  Count seq = 1;
  Count encoder_seq;
  /// Tokens for the whole batch, where an engine's flag sets them apart from `batch * seq`.
  std::optional<Count> total_tokens;
};

/// Tensor, pipeline and data parallelism.
struct Layout {
  Count tp = 1;
  Count pp = 1;
  Count dp = 1;

  [[nodiscard]] constexpr Count gpus() const { return tp * pp * dp; }
  bool operator==(const Layout&) const = default;
};

/// The cache's dtypes. Unset is `auto`.
struct CachePrecision {
  std::optional<DType> key;
  std::optional<DType> value;
};

/// Memory kept back on each GPU for the CUDA context, activations and graphs.
struct Reserve {
  Bytes fixed;
  double share = 0;  ///< Of the card.
};

/// No engine: what the architecture has to hold.
struct Minimum {
  std::optional<Reserve> reserve;  ///< Unset is the default reserve.
};

using Engine = std::variant<Minimum, VllmOptions, SglangOptions, LlamaCppOptions>;

/// How and where a model is served.
struct Deployment {
  Gpu gpu;
  Layout layout;
  std::optional<DType> dtype;  ///< Of unquantized weights. Unset is the model's own.
  CachePrecision cache;
  Engine engine;
};

}  // namespace kvsize
