#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kvsize/units.hpp"

namespace kvsize {

/// Layer indices from 0, ascending.
using LayerSet = std::vector<int>;

/// How far back a layer looks.
struct Window {
  Count tokens;
  bool chunked = false;  ///< Fixed chunks (Llama 4) and not a sliding window.
  bool operator==(const Window&) const = default;
};

/// K and V for each token.
struct Attention {
  std::optional<Count> heads;  ///< Query heads. Unknown only for a model given by its KV heads.
  Count kv_heads;
  Count key_dim;
  Count value_dim;
  std::optional<Window> window;
  bool cross = false;  ///< Holds the encoder's tokens and not the sequence's.

  /// The elements of one token's K and V together.
  [[nodiscard]] Count kv_width() const { return kv_heads * (key_dim + value_dim); }
  bool operator==(const Attention&) const = default;
};

/// One vector for each token that serves all heads as both K and V (MLA, DeepSeek-V4).
struct Latent {
  std::optional<Count> heads;
  Count rank;  ///< The vector is `rank + rope_dim` wide.
  Count rope_dim;
  std::optional<Count> key_dim;  ///< What the latent expands to in each head.
  std::optional<Count> value_dim;
  std::optional<Window> window;
  Count tokens_per_entry = 1;  ///< Above 1 in a compressed layer.
  bool operator==(const Latent&) const = default;
};

/// The keys by which sparse attention selects tokens. Whole on every tensor-parallel rank.
struct Indexer {
  Count key_dim;
  Count tokens_per_entry = 1;
  bool operator==(const Indexer&) const = default;
};

enum class Recurrence {
  mamba1,
  mamba2,
  gated_delta_net,
  kda,
  lightning,
  short_conv,
  rg_lru,
  rwkv,
  xlstm
};

/// State of a fixed size for each sequence.
struct Recurrent {
  Recurrence kind = Recurrence::mamba2;
  Count conv_channels;  ///< Includes `2 * groups * group_dim`.
  Count conv_kernel;
  Count conv_slots;  ///< Positions that transformers keeps: as a rule, the whole kernel.
  Count state_elements;
  bool state_is_fp32 = true;  ///< In transformers. Otherwise it has the model's dtype.
  Count heads = 1;            ///< The units in which tensor parallelism splits the state.
  Count groups;               ///< Mamba-2's B and C groups, or a delta net's key heads.
  Count group_dim;
  bool operator==(const Recurrent&) const = default;
};

/// A layer that keeps nothing.
struct NoCache {
  enum class Reason { shared, feed_forward, encoder };
  Reason reason = Reason::feed_forward;
  bool operator==(const NoCache&) const = default;
};

using Store = std::variant<Attention, Latent, Indexer, Recurrent, NoCache>;

/// Where a number came from, for `--explain`.
struct Origin {
  std::string quantity;  ///< "KV heads"
  std::string value;     ///< "8"
  std::string source;    ///< "text_config.num_key_value_heads", "gemma2 default", "--kv-heads"
  bool operator==(const Origin&) const = default;
};

/// Layers that keep the same thing. A layer that keeps several things is in several groups.
struct CacheGroup {
  Store store;
  LayerSet layers;
  std::vector<Origin> origins;

  [[nodiscard]] Count count() const { return std::ssize(layers); }
};

/// Adds `layer` to the group that keeps `store`, or starts that group. Returns the group.
CacheGroup& add_layer(std::vector<CacheGroup>& groups, int layer, const Store& store);

}  // namespace kvsize
