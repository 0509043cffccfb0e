#include "reader/towers/towers.hpp"

#include <array>

#include "core/text.hpp"
#include "reader/towers/tower.hpp"

namespace kvsize {
namespace {

struct Modality {
  std::string_view name;
  std::string_view path;  ///< Of its modules.
  Keys keys;              ///< The usual one, then those of wrappers that bring their own code.
  towers::Builder (*find)(std::string_view model_type);
  towers::Builder estimate;
};

constexpr auto modalities = std::to_array<Modality>({
    {"vision", "visual",
     "vision_config|vision_encoder|visual|vit_config|vision_encoder_config|img_processor|"
     "embd_layer.image_embd_layer|mm_vision_tower|vision_tower",
     towers::find_vision_builder, towers::estimate_vision},
    {"audio", "audio_tower",
     "audio_config|sound_config|audio_processor.config|multimodal.whisper_model_args.encoder_args|"
     "encoder_config|acoustic_tokenizer_encoder_config",
     towers::find_audio_builder, towers::estimate_audio},
});

/// transformers builds most wrappers with a default tower where the config describes none.
bool has_default_towers(const Config& wrapper, std::string_view model_type) {
  const auto classes = wrapper.items("architectures");
  const bool is_text_only = !classes.empty() && classes.front().text().ends_with("ForCausalLM");
  return !is_text_only && !model_type.starts_with("gemma4");
}

void add_tower(const Config& wrapper, std::string_view model_type, const Modality& modality,
               Model& model) {
  const auto described = wrapper.find(modality.keys);
  // Mistral's params.json has no model_type.
  const bool is_mistral = model_type.empty() && wrapper.has("vision_encoder");
  towers::Builder build = modality.find(is_mistral ? "mistral3" : model_type);
  if (described ? described->is_flag() && !described->flag()
                : build == nullptr || !has_default_towers(wrapper, model_type)) {
    return;
  }
  const bool has_dimensions = described && described->is_object();
  if (build == nullptr || (described && !has_dimensions)) {
    build = modality.estimate;
  }
  towers::Tower tower(wrapper, has_dimensions ? described->object() : Config({"", "{}"}),
                      modality.path, *model.hidden_size);
  build(tower);
  for (TensorGroup& tensor : tower.tensors()) {
    model.weights->tensors.push_back(std::move(tensor));
  }
  if (tower.is_estimate) {
    model.weights->source = WeightSource::estimated;
    model.notes.push_back(
        fmt::format("the {} tower{} is of an unknown kind, so its {} parameters are an estimate",
                    modality.name, described ? " in " + described->name() : "",
                    with_commas(parameter_count(tower.tensors()))));
  } else if (tower.used_defaults) {
    model.notes.push_back(fmt::format("the {} tower's missing dimensions are the {} defaults",
                                      modality.name, model_type));
  }
}

}  // namespace

void add_towers(const Config& root, Model& model) {
  if (!model.weights || !model.hidden_size || root.is_truthy("language_model_only")) {
    return;
  }
  const Config wrapper = root.object("thinker_config").value_or(root);
  const std::string_view model_type = wrapper.text("model_type", root.text("model_type"));
  for (const Modality& modality : modalities) {
    add_tower(wrapper, model_type, modality, model);
  }
  if (root.has("talker_config")) {
    model.weights->source = WeightSource::estimated;
    model.notes.emplace_back("the speech generator in talker_config is left out of the weights");
  }
}

}  // namespace kvsize
