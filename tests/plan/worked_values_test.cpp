#include "kvsize/kvsize.hpp"
#include "support/catch.hpp"

using namespace kvsize;
using test::mentions;

namespace {

Deployment on(const char* gpu, std::optional<DType> cache = {}, Layout layout = {}) {
  return {.gpu = find_gpu(gpu), .layout = layout, .cache = {cache, cache}};
}

Row plain(Count layers, Count heads, Count kv_heads, Count head_dim, Count seq, Count batch) {
  const Model model = model_from_dimensions({layers, heads, kv_heads, head_dim});
  return answer(model, on("a100-80gb"), {batch, seq});
}

Count per_token(const char* preset, const char* dtype) {
  return answer(load_model(preset), on("h100", parse_dtype(dtype)), {}).bytes_per_token.count();
}

}  // namespace

TEST_CASE("MHA, GQA and MQA follow 2 × L × H × d × S × B × b") {
  CHECK(plain(32, 32, 32, 128, 4096, 4).kv_bytes == Bytes(8'589'934'592));
  CHECK(plain(32, 32, 8, 128, 4096, 4).kv_bytes == Bytes(2'147'483'648));
  CHECK(plain(32, 32, 1, 128, 4096, 4).kv_bytes == Bytes(268'435'456));
  CHECK(plain(32, 32, 32, 128, 2048, 8).kv_bytes == Bytes(8'589'934'592));
  CHECK(plain(1, 4, 4, 8, 5, 2).kv_bytes == Bytes(1280));
  CHECK(plain(1, 4, 2, 8, 5, 2).kv_bytes == Bytes(640));
  CHECK(plain(1, 4, 1, 8, 5, 2).kv_bytes == Bytes(320));
  CHECK(plain(1, 32, 32, 64, 1024, 1).kv_bytes == Bytes(8'388'608));
  CHECK(plain(1, 32, 8, 64, 1024, 1).kv_bytes == Bytes(2'097'152));
  CHECK(plain(1, 32, 1, 64, 1024, 1).kv_bytes == Bytes(262'144));
  CHECK(plain(1, 32, 1, 64, 1024, 1).ratio_to_mha == 1.0 / 32);

  const Row grouped = plain(32, 32, 8, 128, 2048, 8);
  CHECK(grouped.shape.attention == "GQA");
  CHECK(grouped.kv_bytes == Bytes(2'147'483'648));
  CHECK(grouped.ratio_to_mha == 0.25);
  CHECK(grouped.saving_bytes == Bytes(6'442'450'944));
}

TEST_CASE("K and V have the shape [batch, KV heads, seq, head size]") {
  const Model model = model_from_dimensions({1, 4, 2, 8});
  const Deployment deployment = on("h100");
  const Question question{model, deployment, {2, 5}};
  const auto groups = explain(question, answer(model, deployment, question.request)).groups;
  REQUIRE(groups.at(0).tensors.size() == 2);
  CHECK(groups[0].tensors[0].shape == std::vector<Count>{2, 2, 5, 8});
  CHECK(groups[0].tensors[1].shape == std::vector<Count>{2, 2, 5, 8});
  CHECK(groups[0].bytes == Bytes(640));
}

TEST_CASE("Llama 2 7B at 16 × 4096 fits an A100 and not an RTX 4090") {
  const Model model = load_model("llama-2-7b");
  const Row row = answer(model, on("a100-80gb"), {16, 4096});
  CHECK(row.bytes_per_sequence() == Bytes(2'147'483'648));
  CHECK(row.weight_bytes == Bytes(2 * 6'738'415'616));
  CHECK(row.verdict == Verdict::fits);
  // (79.15 × 0.92 - 2 - 12.55) GiB at 2 GiB a sequence.
  CHECK(row.max_batch == Count(29));
  CHECK(answer(model, on("4090"), {16, 4096}).verdict == Verdict::no);
  CHECK(answer(model, on("a100-80gb"), {1, 4097}).verdict == Verdict::too_long);
  CHECK(answer(model, on("a100-80gb"), {1, 4097, {}, true}).verdict == Verdict::fits);
}

TEST_CASE("Llama 3.1 8B at 16 × 4096 fits an RTX 4090 only with an 8-bit cache") {
  const Model model = load_model("llama-3.1-8b");
  const Row row = answer(model, on("4090"), {16, 4096});
  CHECK(row.cache_bytes() == Bytes(8'589'934'592));
  CHECK(row.weight_bytes == Bytes(2 * 8'030'261'248));
  CHECK(row.verdict == Verdict::no);
  CHECK(answer(model, on("4090", fp8), {16, 4096}).verdict == Verdict::tight);
}

TEST_CASE("bytes per token count block scales and packed layouts") {
  CHECK(per_token("llama-3.1-8b", "bf16") == 131'072);
  CHECK(per_token("mixtral-8x7b", "bf16") == 131'072);
  CHECK(per_token("llama-3.1-8b", "fp32") == 262'144);
  CHECK(per_token("llama-3.1-8b", "fp8") == 65'536);
  CHECK(per_token("llama-3.1-8b", "q8_0") == 69'632);
  CHECK(per_token("llama-3.1-8b", "q4_0") == 36'864);
  CHECK(per_token("llama-3.1-8b", "nvfp4") == 36'864);
  CHECK(per_token("deepseek-v3", "bf16") == 70'272);
  CHECK(per_token("deepseek-v3.2", "bf16") == Count(61) * 1408);
  CHECK(per_token("deepseek-v3.2", "fp8") == Count(61) * 704);
  CHECK(per_token("deepseek-v3.2", "fp8_ds_mla") == Count(61) * 788);
  CHECK_THROWS_WITH(per_token("llama-3.1-8b", "fp8_ds_mla"), mentions("--kv-dtype fp8"));
}

TEST_CASE("a bare latent of 512 is a sixteenth of 32-head MHA") {
  const Model model = model_from_dimensions(
      {.layers = 1, .heads = 32, .head_dim = 128, .kv_lora_rank = 512, .rope_dim = 0});
  const Row row = answer(model, on("h100"), {});
  CHECK(row.shape.attention == "MLA");
  CHECK(row.bytes_per_token == Bytes(Count(512) * 2));
  CHECK(row.ratio_to_mha == 512.0 / 8192);
}

TEST_CASE("a full window costs nothing more") {
  const Model model = model_from_dimensions({.layers = 2, .heads = 4, .head_dim = 8, .window = 10});
  CHECK(answer(model, on("h100"), {1, 9}).marginal_bytes_per_token == Bytes(256));
  CHECK(answer(model, on("h100"), {1, 10}).marginal_bytes_per_token == Bytes());
  CHECK(answer(model, on("h100"), {3, 50}).kv_bytes == Bytes(Count(3) * 10 * 256));
}

TEST_CASE("unknown weights are never taken as none") {
  const Row small = plain(32, 32, 8, 128, 4096, 1);
  CHECK(small.fits() == std::nullopt);
  CHECK(small.headroom_bytes == std::nullopt);
  CHECK(small.max_batch == std::nullopt);
  CHECK(plain(32, 32, 8, 128, 4096, 1000).fits() == false);
}

TEST_CASE("KV heads are split and then copied, and a latent is whole on each rank") {
  const auto share = [](const char* preset, Layout layout, Count batch = 8) {
    const Row row = answer(load_model(preset), on("h100", {}, layout), {batch, 4096});
    return row.cache_bytes_per_gpu.gib() / row.cache_bytes().gib();
  };
  CHECK(share("llama-3.1-70b", {.tp = 4}) == 0.25);
  CHECK(share("llama-3.1-70b", {.tp = 16}) == 0.125);
  CHECK(share("deepseek-v3", {.tp = 8}) == 1);
  CHECK(share("deepseek-v3.2", {.tp = 8}) == 1);
  CHECK(share("deepseek-v2-lite", {.tp = 4}) == 1);
  CHECK(share("qwen3.5-27b", {.tp = 4}) == 0.25);
  CHECK(share("deepseek-v3", {.dp = 8}) == 0.125);
  CHECK(share("deepseek-v3", {.dp = 8}, 12) == 2.0 / 12);
  CHECK(share("deepseek-v3", {.pp = 4}) == 16.0 / 61);
  CHECK_THROWS_WITH(share("llama-3.1-70b", {.tp = 3}), mentions("1, 2, 4, 8, 16, 32, 64"));
  CHECK_THROWS_WITH(share("llama-3.1-70b", {.pp = 81}), mentions("1 to 80"));
}

TEST_CASE("a pipeline's end stages hold the embeddings") {
  // vLLM logs 4.26 GiB on the first of four stages; a quarter would be 3.74.
  const Row row = answer(load_model("llama-3.1-8b"), on("h100", {}, {.pp = 4}), {1, 8192});
  const Count layer = 218'112'000;
  const Count head = Count(128'256) * 4096;
  CHECK(row.weight_bytes_per_gpu >= Bytes(2 * (8 * layer + head)));
  CHECK(row.weight_bytes_per_gpu <= Bytes(2 * (8 * layer + head + 4096)));
}

TEST_CASE("data parallelism spreads the experts and repeats the rest") {
  const Row row = answer(load_model("mixtral-8x7b"), on("h100", {}, {.dp = 8}), {8, 4096});
  const Count experts = Count(32) * 8 * 3 * 4096 * 14'336;
  CHECK(row.weight_bytes_per_gpu == Bytes(2 * (46'702'792'704 - experts + experts / 8)));
}
