#include "reader/safetensors/stored_weights.hpp"

#include <array>
#include <cmath>

#include "core/text.hpp"
#include "reader/safetensors/groups.hpp"
#include "reader/safetensors/names.hpp"

namespace kvsize::safetensors {
namespace {

/// Puts the token embedding first, as pipeline stages expect, and leaves out its other copies.
void share_embedding(Weights& weights, bool ties_head) {
  std::vector<TensorGroup>& tensors = weights.tensors;
  const auto rank = [](const TensorGroup& tensor) {
    // Per-layer embeddings are larger than the token embedding.
    const bool is_table = tensor.role == Role::embedding && !contains_any(tensor.name, "per_layer");
    return is_table ? tensor.rows : 0;
  };
  const auto table =
      std::max_element(tensors.begin(), tensors.end(),
                       [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  if (table == tensors.end() || rank(*table) == 0) {
    return;
  }
  std::rotate(tensors.begin(), table, table + 1);
  const Count size = tensors.front().parameters();
  const bool has_shared = std::any_of(tensors.begin(), tensors.end(), [](const auto& tensor) {
    return last_part(tensor.name) == "shared";
  });
  const auto is_copy = [&](const TensorGroup& tensor) {
    return tensor.parameters() == size && ((tensor.role == Role::head && ties_head) ||
                                           (tensor.role == Role::embedding && has_shared));
  };
  tensors.erase(std::remove_if(tensors.begin() + 1, tensors.end(), is_copy), tensors.end());
  // Engines point a draft layer at the model's own embedding and head.
  std::erase_if(weights.draft, [&](const TensorGroup& tensor) {
    return tensor.rows * tensor.columns == size &&
           is_any(last_part(tensor.name), "embed_tokens|embed|emb|head|lm_head|output");
  });
  weights.tied_head = ties_head;
}

Count parameters_in_layer(const Weights& weights, int layer) {
  Count sum;
  for (const TensorGroup& tensor : weights.tensors) {
    if (std::binary_search(tensor.layers.begin(), tensor.layers.end(), layer)) {
      sum += tensor.copies * tensor.rows * tensor.columns;
    }
  }
  return sum;
}

bool is_near(Count stored, Count computed) {
  return std::abs(stored.real() - computed.real()) <= 0.05 * computed.real();
}

/// Files whose first layer is as the config says, and which lack later ones, are part of the model.
void require_all_layers(const Weights& stored, const Weights& computed, int layers) {
  const Count first = parameters_in_layer(stored, 0);
  if (first == 0 || !is_near(first, parameters_in_layer(computed, 0))) {
    return;
  }
  for (int layer = 1; layer < layers; ++layer) {
    if (parameters_in_layer(stored, layer) == 0 && parameters_in_layer(computed, layer) > 0) {
      throw Incomplete(fmt::format("they lack layer {} of the config's {}", layer, layers));
    }
  }
}

/// Replaces the notes on how the weights were computed with those on how they were read.
void revise_notes(Model& model, const Weights& stored, bool assumed_packing, bool has_talker) {
  std::vector<std::string>& notes = model.weight_notes;
  notes.clear();
  if (model.weights && model.weights->source == WeightSource::computed) {
    const Count found = parameter_count(stored.tensors);
    if (const Count implied = parameter_count(model.weights->tensors); !is_near(found, implied)) {
      notes.push_back(fmt::format("the files hold {} parameters, where the config implies {}",
                                  with_commas(found), with_commas(implied)));
    }
  }
  if (assumed_packing) {
    notes.emplace_back("the parameter count assumes 4 bits for each packed weight");
  }
  if (has_talker) {
    notes.emplace_back("the speech generator is left out of the weights");
  }
  if (!stored.draft.empty() && model.draft_cache.empty()) {
    notes.emplace_back("stored layers that the config does not name are left out of the weights");
  }
}

/// The dtype that most unquantized bytes are stored in.
std::optional<DType> stored_dtype(const std::vector<StoredTensor>& tensors) {
  std::array<std::pair<Bytes, const DType*>, 3> totals{{{{}, &bf16}, {{}, &fp16}, {{}, &fp32}}};
  for (const StoredTensor& tensor : tensors) {
    if (tensor.is_float()) {
      totals.at(tensor.dtype == "BF16" ? 0 : tensor.dtype == "F16" ? 1 : 2).first += tensor.bytes;
    }
  }
  const auto& [bytes, dtype] = *std::max_element(
      totals.begin(), totals.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  return bytes > Bytes() ? std::optional(*dtype) : std::nullopt;
}

}  // namespace

void use_stored_weights(Model& model, const std::vector<StoredTensor>& tensors, bool ties_head) {
  Modules modules = find_modules(tensors, model.hidden_size);
  // Serving engines load an omni model's thinker alone.
  const bool has_talker =
      std::erase_if(modules.all, [](const Module& module) {
        return is_any(module.name.substr(0, module.name.find('.')), "talker|token2wav|code2wav");
      }) > 0;
  Weights weights = group_modules(modules.all, model);
  if (parameter_count(weights.tensors) == 0) {
    throw Incomplete("they hold no parameters");
  }
  share_embedding(weights, ties_head);
  if (model.weights) {
    require_all_layers(weights, *model.weights, model.layers);
  }

  weights.source = WeightSource::read;
  if (modules.any_packed) {
    weights.format = model.weight_format.empty() ? "packed" : model.weight_format;
  }
  weights.checkpoint_bytes = Bytes();
  for (const StoredTensor& tensor : tensors) {
    *weights.checkpoint_bytes += tensor.bytes;
  }
  revise_notes(model, weights, modules.assumed_packing, has_talker);
  if (!model.dtype) {
    model.dtype = stored_dtype(tensors);
  }
  model.weights = std::move(weights);
}

}  // namespace kvsize::safetensors
