#pragma once

#include <map>
#include <string>

#include "kvsize/read.hpp"
#include "support/catch.hpp"

namespace kvsize::test {

inline constexpr std::string_view llama_8b = R"("model_type": "llama", "hidden_size": 4096,
    "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32,
    "num_key_value_heads": 8, "vocab_size": 128256, "torch_dtype": "bfloat16")";

/// Twelve layers of twenty experts. Every matrix in a layer is 256 × 256, the router's apart.
inline constexpr std::string_view small_moe = R"("model_type": "qwen3_moe", "hidden_size": 256,
    "intermediate_size": 256, "moe_intermediate_size": 256, "num_experts": 20,
    "num_experts_per_tok": 2, "num_hidden_layers": 12, "num_attention_heads": 4,
    "num_key_value_heads": 4, "head_dim": 64, "vocab_size": 256, "torch_dtype": "bfloat16")";

using Sidecars = std::map<std::string, std::string, std::less<>>;

/// The model whose config has `dimensions` and, unless it is empty, this quantization_config.
inline Model checkpoint(std::string_view dimensions, const std::string& quantization = "",
                        const Sidecars& sidecars = {}) {
  const std::string declared =
      quantization.empty() ? "" : R"(,"quantization_config":)" + quantization;
  const auto lookup = [&](std::string_view name) {
    const auto file = sidecars.find(name);
    return file == sidecars.end() ? std::nullopt
                                  : std::optional<TextFile>({file->first, file->second});
  };
  return read_config({"config.json", "{" + std::string(dimensions) + declared + "}"}, {}, lookup);
}

inline std::string notes_of(const Model& model) {
  std::string all;
  for (const std::string& note : model.weight_notes) {
    all += note + "\n";
  }
  return all;
}

inline Weights weights_of(const Model& model) {
  INFO(notes_of(model));
  REQUIRE(model.weights);
  return model.weights.value_or(Weights{});
}

inline Count loaded_bytes(const Model& model) {
  return total_bytes(weights_of(model).tensors, bf16).count();
}

/// How many matrices are stored in a format of their own.
inline Count packed_matrices(const Model& model) {
  Count count;
  for (const TensorGroup& tensor : weights_of(model).tensors) {
    count += tensor.fixed_bytes ? tensor.instances() : 0;
  }
  return count;
}

/// Llama 3.1 8B, counted from its dimensions.
namespace llama {
inline constexpr Count linear = Count(32) * 4096 * (2 * 4096 + 2 * 1024 + 3 * 14336);
inline constexpr Count rows = Count(32) * (3 * 4096 + 2 * 1024 + 2 * 14336);
inline constexpr Count columns = Count(32) * (6 * 4096 + 14336);
inline constexpr Count matrices = Count(32) * 7;
inline constexpr Count embedding = Count(128256) * 4096;
inline constexpr Count norms = Count(65) * 4096;
inline constexpr Count unpacked_bytes = 2 * (2 * embedding + norms);
}  // namespace llama

}  // namespace kvsize::test
