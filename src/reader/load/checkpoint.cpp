#include "reader/load/checkpoint.hpp"

#include "core/text.hpp"
#include "kvsize/read.hpp"
#include "reader/config/config.hpp"
#include "reader/load/gguf_files.hpp"
#include "reader/safetensors/shards.hpp"
#include "reader/safetensors/stored_weights.hpp"
#include "source/file.hpp"
#include "source/hub_client.hpp"

namespace kvsize {
namespace {

bool ties_head(const Model& model, const TextFile& config) {
  return model.weights ? model.weights->tied_head
                       : Config(config).flag("tie_word_embeddings|text_config.tie_word_embeddings");
}

bool is_known_as_gguf(Folder& folder, const std::string& prefix) {
  try {
    return holds_only_gguf(folder, prefix);
  } catch (const Error&) {
    return false;  // Some mirrors serve files but no lists of them.
  }
}

std::optional<Model> load_unless_gguf(Folder& folder, const std::string& prefix, ByteSource& config,
                                      const LoadOptions& options) {
  try {
    Model model = load_checkpoint(folder, prefix, config, options);
    if (has_read_weights(model) || !is_known_as_gguf(folder, prefix)) {
      return model;
    }
  } catch (const HubError&) {
    throw;
  } catch (const Error&) {
    if (!is_known_as_gguf(folder, prefix)) {
      throw;
    }
  }
  return std::nullopt;
}

}  // namespace

Model load_checkpoint(Folder& folder, const std::string& prefix, ByteSource& config,
                      const LoadOptions& options) {
  const auto sidecars = [&](std::string_view name) -> std::optional<TextFile> {
    if (const auto file = folder.open(prefix + std::string(name))) {
      return TextFile{file->name(), read_text(*file)};
    }
    return std::nullopt;
  };
  const TextFile text{config.name(), read_text(config)};
  Model model = read_config(text, options.overrides, sidecars);
  // The files do not describe a model whose dimensions were changed; a window changes no tensor.
  if (options.overrides != Dimensions{.window = options.overrides.window}) {
    return model;
  }
  try {
    if (const auto tensors = safetensors::read_shards(folder, prefix, options.on_progress)) {
      safetensors::use_stored_weights(model, *tensors, ties_head(model, text));
    }
  } catch (const safetensors::Incomplete& reason) {
    model.weight_notes.push_back(
        fmt::format("weights are not read from the files: {}", reason.what()));
  }
  return model;
}

std::optional<Model> find_checkpoint(Folder& folder, const std::string& prefix,
                                     const LoadOptions& options) {
  for (const std::string_view name : config_names) {
    if (const auto config = folder.open(prefix + std::string(name))) {
      return load_unless_gguf(folder, prefix, *config, options);
    }
  }
  return std::nullopt;
}

bool has_read_weights(const Model& model) {
  return model.weights && model.weights->source == WeightSource::read;
}

}  // namespace kvsize
