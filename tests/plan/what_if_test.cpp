#include "kvsize/kvsize.hpp"
#include "support/catch.hpp"

using namespace kvsize;

namespace {

Count parameters_of(const Model& model) { return parameter_count(model.weights->tensors); }

}  // namespace

TEST_CASE("variants cover each valid group count, with K and V projections to match") {
  const std::vector<Variant> variants = attention_variants(load_model("llama-3.1-8b"));
  const std::vector<std::pair<std::string, Count>> expected{
      {"MHA", 32}, {"GQA-16", 16}, {"GQA-8 as is", 8}, {"GQA-4", 4}, {"GQA-2", 2}, {"MQA", 1}};
  REQUIRE(variants.size() == expected.size());
  for (std::size_t i = 0; i < variants.size(); ++i) {
    CHECK(variants[i].label == expected[i].first);
    const Count per_kv_head = Count(32) * 2 * 128 * 4096;
    CHECK(parameters_of(variants[i].model) ==
          8'030'261'248 + (expected[i].second - 8) * per_kv_head);
  }
}

TEST_CASE("MLA is compared with the heads that its latent expands to") {
  const std::vector<Variant> variants = attention_variants(load_model("deepseek-v3"));
  CHECK(variants.back().label == "as is");
  const Model& mha = variants.front().model;
  const Count width = Count(128) * (192 + 128);
  CHECK(answer(mha, {.gpu = find_gpu("h100")}, {}).bytes_per_token == Bytes(61 * width * 2));
  const Count latent_weights = 7168 * 576 + 512 + 512 * 128 * 256;
  CHECK(parameters_of(mha) == 671'026'404'352 + 61 * (7168 * width - latent_weights));
}

TEST_CASE("given weights are kept to the byte and to the parameter") {
  for (Model model : {load_model("mixtral-8x7b"), model_from_dimensions({32, 32, 8, 128})}) {
    override_parameters(model, 8'000'000'001);
    CHECK(parameters_of(model) == 8'000'000'001);
    CHECK(total_bytes(model.weights->tensors, bf16) == Bytes(16'000'000'002));
    override_weight_bytes(model, Bytes(5'000'000'003));
    CHECK(total_bytes(model.weights->tensors, fp32) == Bytes(5'000'000'003));
    CHECK(model.weights->source == WeightSource::given);
  }
}

TEST_CASE("a size alone gives no count of parameters, and splits evenly") {
  Model model = model_from_dimensions({32, 32, 8, 128});
  override_weight_bytes(model, Bytes(16'000'000'000));
  const Row row = answer(model, {.gpu = find_gpu("h100"), .layout = {.tp = 2, .pp = 2}}, {});
  CHECK(row.parameters == std::nullopt);
  CHECK(row.weight_bytes_per_gpu == Bytes(4'000'000'000));
}
