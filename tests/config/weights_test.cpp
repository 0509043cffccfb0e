#include <array>

#include "config/configs.hpp"

namespace kvsize::test {
namespace {

/// Without vision and audio towers.
Count parameters(const Model& model) {
  Count sum;
  for (const TensorGroup& tensor : model.weights.value_or(Weights()).tensors) {
    sum += tensor.role == Role::tower ? 0 : tensor.parameters();
  }
  return sum;
}

TEST_CASE("presets have the parameters that transformers builds for their models") {
  const auto rows = std::to_array<std::pair<const char*, Count>>({
      {"llama-2-7b", 6'738'415'616},
      {"llama-3.1-8b", 8'030'261'248},
      {"llama-3.1-70b", 70'553'706'496},
      {"mixtral-8x7b", 46'702'792'704},
      {"falcon-7b", 6'921'720'704},
      {"deepseek-v3", 671'026'404'352},
      {"deepseek-v3.2", 671'877'929'216},
      {"deepseek-v4-flash", 284'332'230'231},
      {"glm-5.2", 743'377'000'704},
      {"gpt-oss-120b", 116'829'156'672},
      {"jamba-v0.1", 51'570'323'328},
      {"nemotron-3-nano-30b", 31'577'937'344},
      {"kimi-linear-48b", 49'122'675'072},
      {"lfm2-1.2b", 1'170'340'608},
      {"codestral-mamba-7b", 7'285'403'648},
      {"whisper-large-v3", 1'543'490'560},
      {"bge-large", 335'141'888},
  });
  for (const auto& row : rows) {
    INFO(row.first);
    const Model model = read_preset(row.first);
    CHECK(parameters(model) == row.second);
    CHECK(model.weights.value_or(Weights()).source == WeightSource::computed);
  }
}

TEST_CASE("weights follow overridden dimensions") {
  // K and V lose 24 of their 32 heads in each of 32 layers.
  CHECK(parameters(read_preset("llama-2-7b", {.kv_heads = 8})) ==
        Count(6'738'415'616) - 32 * 2 * 24 * 128 * 4096);
}

TEST_CASE("a wrapper or its text model may tie the head") {
  const auto is_tied = [](std::string_view outer, std::string_view inner) {
    const Model model = read_text(
        fmt::format(R"({{{} "text_config": {{{} "model_type": "llama"}}}})", outer, inner));
    return model.weights && model.weights->tied_head;
  };
  constexpr std::string_view yes = R"("tie_word_embeddings": true,)";
  constexpr std::string_view no = R"("tie_word_embeddings": false,)";
  CHECK_FALSE(is_tied("", ""));
  CHECK(is_tied(yes, ""));
  CHECK(is_tied(no, yes));
  CHECK_FALSE(is_tied(yes, no));
}

TEST_CASE("weights that the keys do not settle are unknown, and a note says why") {
  const Model bare = read_text(
      R"({"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 64,
          "num_attention_heads": 2, "vocab_size": 100})");
  CHECK_FALSE(bare.weights);
  CHECK_THAT(notes_of(bare), mentions("weights are unknown, as intermediate_size is missing"));
  CHECK_FALSE(read_small("novel", R"("moe_intermediate_size": 64)").weights);
  CHECK_FALSE(read_small("novel", R"("hidden_act": "gelu")").weights);
}

}  // namespace
}  // namespace kvsize::test
