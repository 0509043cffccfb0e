#include "reader/serving/traits.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.hpp"

namespace kvsize {
namespace {

/// What both engines assume of a config that names no length.
constexpr Count fallback_seq = 2048;

/// The families whose window layers SGLang gives a pool of their own, by how `model_type` starts.
constexpr auto sglang_window_families = std::to_array<std::string_view>(
    {"gemma4", "gpt_oss", "laguna", "llama4", "mimo_v2", "step3p5", "step3p7"});

/// One Gemma 4 video: 32 frames of 78 tokens.
constexpr Count gemma4_video_tokens = 2496;

/// Some configs hold 0, -1 or a tokenizer's 1e30 where they mean no limit.
std::optional<Count> length_at(const Config& config, Keys keys) {
  const auto value = config.find(keys);
  if (!value || !value->is_number() || !(value->number() >= 1 && value->number() < 1e15)) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(value->number());
}

struct RopeScaling {
  std::string_view type;
  double factor = 1;
  std::optional<Count> original_seq;

  [[nodiscard]] Count stretch(Count seq) const {
    return static_cast<std::int64_t>(std::clamp(seq.real() * factor, 1.0, 1e15));
  }
};

RopeScaling scaling_in(const Config& rope) {
  const auto type = rope.find("rope_type|type");
  const auto factor = rope.find("factor");
  return {.type = type && type->is_text() ? type->text() : "",
          .factor = factor && factor->is_number() && std::isfinite(factor->number())
                        ? factor->number()
                        : 1,
          .original_seq = length_at(rope, "original_max_position_embeddings")};
}

RopeScaling rope_scaling(const Config& text) {
  const auto value = text.find("rope_scaling|rope_parameters");
  if (!value || !value->is_object()) {
    return {};
  }
  const Config rope = value->object();
  RopeScaling scaling = scaling_in(rope);
  for (const auto& [layer_type, parameters] : rope.members()) {
    if (parameters.is_object() && parameters.object().has("factor")) {
      scaling = scaling_in(parameters.object());
    }
  }
  return scaling;
}

std::optional<Count> vllm_unscaled_seq(const Config& text) {
  if (const auto stated = length_at(text, "model_max_length")) {
    return stated;
  }
  std::optional<Count> shortest;
  for (const Keys key :
       {"max_position_embeddings", "n_positions", "max_seq_len", "seq_length",
        "max_target_positions", "max_sequence_length", "max_seq_length", "seq_len"}) {
    if (const auto length = length_at(text, key)) {
      shortest = std::min(*length, shortest.value_or(*length));
    }
  }
  return shortest;
}

void read_vllm_lengths(const Config& text, const RopeScaling& rope, std::string_view family,
                       Model& model) {
  ServingTraits& traits = model.serving;
  std::optional<Count> limit = vllm_unscaled_seq(text);
  const bool is_longrope = rope.type == "longrope" || rope.type == "su";
  if (limit && !is_longrope && rope.type != "llama3" && !family.starts_with("gemma3")) {
    limit = rope.stretch(rope.type == "yarn" ? rope.original_seq.value_or(*limit) : *limit);
  }
  traits.vllm_max_seq = limit;
  traits.vllm_default_seq = limit.value_or(model.max_seq.value_or(fallback_seq));
  if (const auto trained = length_at(text, "original_max_position_embeddings");
      trained && is_longrope) {
    traits.vllm_default_seq = trained;
  }
}

Count sglang_max_seq(const Config& text, const RopeScaling& rope, const Model& model) {
  const auto length = length_at(
      text, "max_sequence_length|seq_length|max_seq_len|model_max_length|max_position_embeddings");
  if (!length) {
    return model.max_seq.value_or(fallback_seq);
  }
  return rope.original_seq || rope.type == "llama3" ? *length : rope.stretch(*length);
}

std::optional<DType> state_dtype(const Config& text) {
  const auto value = text.find("mamba_ssm_dtype|mamba_ssm_cache_dtype");
  if (!value || value->text() == "auto") {
    return std::nullopt;
  }
  const auto dtype = find_dtype(value->text());
  if (!dtype || !dtype->is_unquantized()) {
    value->refuse("which is no dtype for recurrent state; use float32, bfloat16 or float16");
  }
  return dtype;
}

std::optional<double> vision_scale(const Config& root) {
  const auto value = root.find("vision_config");
  if (!value || !value->is_object()) {
    return std::nullopt;
  }
  const Config vision = value->object();
  const double width = length_at(vision, "hidden_size").value_or(1024).real() / 1024;
  return length_at(vision, "num_hidden_layers").value_or(24).real() / 24 * width * width;
}

bool has_experts(const Config& text, const Model& model) {
  if (!model.weights) {
    return text.is_truthy("num_experts|num_local_experts|n_routed_experts|moe_num_experts");
  }
  return std::any_of(model.weights->tensors.begin(), model.weights->tensors.end(),
                     [](const TensorGroup& tensor) { return tensor.role == Role::expert; });
}

}  // namespace

void read_serving_traits(const Config& root, const Config& text, Model& model) {
  const std::string family = lowercase(text.text("model_type", root.text("model_type")));
  const RopeScaling rope = rope_scaling(text);
  read_vllm_lengths(text, rope, family, model);

  ServingTraits& traits = model.serving;
  traits.sglang_max_seq = sglang_max_seq(text, rope, model);
  traits.has_experts = has_experts(text, model);
  traits.cache_declared_by_scheme =
      root.text("quantization_config.quant_method|text_config.quantization_config.quant_method") ==
      "compressed-tensors";
  traits.state_dtype = state_dtype(text);
  traits.state_chunk = length_at(text, "mamba_chunk_size|chunk_size");
  traits.vllm_widens_state = family == "nemotron_h";
  traits.vllm_packed_by_default = family == "deepseek_v32";
  traits.vision_scale = vision_scale(root);
  if (family.starts_with("gemma4") && traits.vision_scale &&
      text.is_truthy("use_bidirectional_attention")) {
    traits.vllm_min_batched_tokens = gemma4_video_tokens;
  }
  traits.sglang_pools_windows =
      text.is_truthy("is_hybrid_swa") ||
      std::any_of(sglang_window_families.begin(), sglang_window_families.end(),
                  [&](std::string_view start) { return family.starts_with(start); });
}

}  // namespace kvsize
