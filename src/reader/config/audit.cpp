#include "reader/config/audit.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace kvsize {
namespace {

template <class Kept>
bool keeps(const std::vector<CacheGroup>& cache) {
  return std::any_of(cache.begin(), cache.end(), [](const CacheGroup& group) {
    return std::holds_alternative<Kept>(group.store);
  });
}

bool never(const std::vector<CacheGroup>& /*cache*/) { return false; }

/// Words in a key that suggest some kind of cache. A key is matched with `_` at both ends.
struct Sign {
  std::string_view meaning;
  std::string_view sure;      ///< These count in any family, unless its cache is of that kind.
  std::string_view possible;  ///< These count in a family that has no row.
  bool (*is_explained)(const std::vector<CacheGroup>&) = never;
};

constexpr auto signs = std::to_array<Sign>({
    {"recurrent state", "_ssm_|mamba|_d_state_|_state_size_|rwkv|_linear_att|_lru_",
     "_state_|_conv_|conv1d|convolution|sconv|recurren|_rnn_|_linear_|delta|lightning|_kda_|_gla_|"
     "hybrid|retention|hyena|"
     "lstm|_scan_|_expand_",
     keeps<Recurrent>},
    {"a latent cache", "kv_lora|kv_latent|latent_kv|kv_rank", "latent|_mla_|low_rank|_rank_",
     keeps<Latent>},
    {"an indexer", "", "_index_|_indexer_|sparse_att|_nsa_|_dsa_"},
    {"compression", "_compress_rat|kv_compress", "compress|evict|_pooling_ratio|downsampl|_stride_",
     keeps<Indexer>},
    {"a window", "", "window|sliding|_swa_|chunk|_local_|_global_|_span_|sink_tok"},
    {"a shared cache", "kv_shar|share_kv|shared_kv|kv_reuse|reuse_kv|cross_layer|yoco",
     "_share|_sharing_|reuse|_cla_"},
    {"another kind of layer", "_attn_layer_idx_|_cli_factor_",
     "_kv_|cache|layer_type|block_type|mixer|_pattern_|attn_type|attention_type|attn_layer|"
     "attention_layer|_cross_|_loop|_ut_steps|_cycles_|_memory_|_mem_|_key_|_value_|head_dim|"
     "head_size|_interval_|_period_|_every_|layer_group|_layer_id|_layer_indices|_per_layer_|multi_"
     "query|query_group|_gqa_|_mqa_"},
});

/// Keys that contain such words but say nothing of the decoder's cache.
constexpr std::string_view harmless =
    "_use_cache_|_cache_implementation_|_max_window_layers_|token_index|ignore_index|_moe_|expert|"
    "_mlp_|_ffn_|feed_forward|embed|_bias_|_q_lora_|quant|compression_config|vision|"
    "visual|_vit_|image|_img_|video|audio|_mm_|dropout|_rope_theta_|rope_layer|_base_freq_|scal|"
    "norm_|llm_"
    "compressor|"
    "_hidden_states_|shared_intermediate|_index_n_heads_|_index_topk_";

bool contains_any(std::string_view key, std::string_view words) {
  while (!words.empty()) {
    if (key.find(take_until(words, '|')) != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

void audit(const Config& config, const Stack& stack, const std::vector<CacheGroup>& cache) {
  for (const auto& [name, value] : config.members()) {
    if (!stack.is_known && value.is_object() && contains_any(name, "attn|attention")) {
      audit(value.object(), stack, cache);
    }
    if (value.was_read() || !value.is_truthy()) {
      continue;
    }
    const std::string key = "_" + lowercase(name) + "_";
    for (const Sign& sign : signs) {
      const bool applies = stack.is_known
                               ? contains_any(key, sign.sure) && !sign.is_explained(cache)
                               : contains_any(key, sign.sure) || contains_any(key, sign.possible);
      if (applies && !contains_any(key, harmless)) {
        throw Unmodelled(fmt::format("{}, which suggests {} that kvsize does not model for {:.60}",
                                     value.describe(), sign.meaning,
                                     stack.is_known ? stack.type : "this family"));
      }
    }
  }
}

}  // namespace

void refuse_unexplained_keys(const Stack& stack, const std::vector<CacheGroup>& cache) {
  if (!stack.is_encoder) {
    audit(stack.config, stack, cache);
  }
}

}  // namespace kvsize
