#include "quantization/checkpoint.hpp"

namespace kvsize::test {
namespace {

using namespace llama;

std::string compressed(const std::string& weights, const std::string& rest = "") {
  return R"({"quant_method": "compressed-tensors", "ignore": ["lm_head"], )" + rest +
         R"("config_groups": {"group_0": {"targets": ["Linear"], "weights": )" + weights + "}}}";
}

TEST_CASE("each method's size counts its scales and zero points") {
  struct Case {
    std::string config;
    std::string format;
    Count packed_bytes;
  };
  const Count awq = linear / 2 + linear / 128 * 2 + linear / 128 / 2;
  const std::vector<Case> cases{
      {R"({"quant_method": "fp8", "weight_block_size": [128, 128]})", "fp8",
       linear + linear / 16384 * 4},
      {R"({"quant_method": "fp8", "weight_block_size": null})", "fp8", linear + 4 * matrices},
      {R"({"quant_method": "fbgemm_fp8"})", "fp8", linear + 4 * rows},
      {R"({"quant_method": "mxfp8"})", "mxfp8", linear + linear / 32},
      {R"({"quant_method": "AWQ", "bits": 4, "group_size": 128})", "awq-int4", awq},
      {R"({"quant_method": "gptq", "bits": 4, "group_size": 128})", "gptq-int4", awq + 4 * columns},
      {R"({"quant_method": "gptq", "bits": 8, "group_size": -1})", "gptq-int8",
       linear + 3 * rows + 4 * columns},
      {R"({"quant_method": "auto-round", "bits": 4, "data_type": "mx_fp"})", "mxfp4",
       linear / 32 * 17},
      {R"({"load_in_8bit": true})", "bnb-int8", linear + 4 * rows},
      {R"({"load_in_4bit": true})", "bnb-fp4", linear / 64 * 36},
      {R"({"load_in_4bit": true, "bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": true})",
       "bnb-nf4", linear / 64 * 33 + linear / 64 / 256 * 4},
      {R"({"quant_algo": "NVFP4"})", "nvfp4", linear / 16 * 9 + 8 * matrices},
      {R"({"qformat_weight": "fp8_e4m3"})", "fp8", linear + 4 * matrices},
      {R"({"quant_method": "hqq", "quant_config": {"weight_quant_params": {"nbits": 4, "group_size": 64}}})",
       "hqq-int4", linear / 64 * 36},
      {R"({"quant_method": "bitnet"})", "bitnet", linear / 4 + 2 * matrices},
      {R"({"quant_method": "quark", "exclude": ["lm_head"],
           "global_quant_config": {"weight": {"dtype": "fp4", "group_size": 32}}})",
       "mxfp4", linear / 32 * 17},
      {compressed(R"({"type": "float", "num_bits": 8, "strategy": "channel"})"), "fp8",
       linear + 2 * rows},
      {compressed(R"({"type": "int", "num_bits": 4, "group_size": 32})"), "int4", linear / 32 * 18},
      {compressed(R"({"type": "int", "num_bits": 4, "group_size": 128, "symmetric": false})"),
       "int4", awq},
      {compressed(R"({"type": "float", "num_bits": 4, "group_size": 16})"), "nvfp4",
       linear / 16 * 9 + 8 * matrices},
  };
  for (const Case& item : cases) {
    CAPTURE(item.config);
    const Model model = checkpoint(llama_8b, item.config);
    CHECK(loaded_bytes(model) == item.packed_bytes + unpacked_bytes);
    CHECK(weights_of(model).checkpoint_bytes == Bytes(item.packed_bytes + unpacked_bytes));
    CHECK(weights_of(model).format == item.format);
    CHECK(weights_of(model).source == WeightSource::computed);
    CHECK(parameter_count(weights_of(model).tensors) == 8'030'261'248);
    CHECK_FALSE(model.kv_dtype);
  }
}

TEST_CASE("MLX packs the embedding and the head too, with settings by module") {
  const Model model = checkpoint(std::string(llama_8b) + R"(, "quantization": {"bits": 4,
      "group_size": 64, "lm_head": {"bits": 8, "group_size": 32}})");
  CHECK(loaded_bytes(model) == (linear + embedding) / 64 * 36 + embedding / 32 * 36 + 2 * norms);
}

TEST_CASE("bitsandbytes packs the head where its own skip list leaves that out") {
  const Model model =
      checkpoint(llama_8b, R"({"load_in_8bit": true, "llm_int8_skip_modules": ["mlp"]})");
  CHECK(packed_matrices(model) == Count(32) * 4 + 1);
}

TEST_CASE("MXFP4 packs the experts alone") {
  CHECK(packed_matrices(checkpoint(small_moe, R"({"quant_method": "mxfp4"})")) ==
        Count(12) * 20 * 3);
}

TEST_CASE("an FP8 checkpoint may keep its experts in FP4") {
  const std::string fp8_config = R"({"quant_method": "fp8"})";
  const Model mixed = checkpoint(std::string(small_moe) + R"(, "expert_dtype": "fp4")", fp8_config);
  CHECK(loaded_bytes(checkpoint(small_moe, fp8_config)) - loaded_bytes(mixed) ==
        Count(12) * 20 * 3 * (65536 + 4 - 65536 / 32 * 17));
  CHECK(mixed.weight_format == "fp8+mxfp4");
}

TEST_CASE("GPTQ's dynamic rules leave modules alone or change their bits") {
  const Model model = checkpoint(llama_8b, R"({"quant_method": "gptq", "bits": 4, "dynamic": {
      "-:.*attn.*": {}, "+:.*\\.1\\..*": {"bits": 8}, "lm_head": {}}})");
  CHECK(packed_matrices(model) == Count(32) * 3);
  const Model uniform = checkpoint(llama_8b, R"({"quant_method": "gptq", "bits": 4,
      "modules_in_block_to_quantize": [["mlp.up_proj", "mlp.gate_proj"], ["mlp.down_proj"]]})");
  const Count in_layer = Count(3) * 4096 * 14336;
  CHECK(loaded_bytes(model) - loaded_bytes(uniform) == in_layer / 2 + in_layer / 128 / 2);
}

TEST_CASE("a path outranks a class among compressed-tensors' targets") {
  const Model model = checkpoint(small_moe, R"({"config_groups": {
      "a": {"targets": ["re:.*"], "weights": {"num_bits": 16}},
      "b": {"targets": ["Linear"], "weights": {"num_bits": 4}},
      "c": {"targets": ["model.layers.3.mlp.experts"], "weights": {"num_bits": 8}}}})");
  CHECK(packed_matrices(model) == Count(20) * 3);
  CHECK(model.weight_format == "int8");
}

TEST_CASE("of two regular expressions among those targets, the first wins") {
  const Model model = checkpoint(llama_8b, R"({"config_groups": {
      "group_0": {"targets": ["re:.*layers.(30|31).mlp.*"], "weights": {"num_bits": 16}},
      "group_1": {"targets": ["re:.*mlp.*"], "weights": {"num_bits": 4}}}})");
  CHECK(packed_matrices(model) == Count(30) * 3);
}

TEST_CASE("sidecars stand in for a missing quantization_config") {
  const auto format = [](const std::string& name, const std::string& text) {
    return weights_of(checkpoint(llama_8b, "", {{name, text}})).format;
  };
  CHECK(format("quantize_config.json", R"({"bits": 3, "group_size": 128})") == "gptq-int3");
  CHECK(format("quant_config.json", R"({"w_bit": 4, "q_group_size": 64})") == "awq-int4");
  CHECK(format("hf_quant_config.json", R"({"quantization": {"quant_algo": "FP8"}})") == "fp8");
  CHECK_THROWS_WITH(format("hf_quant_config.json", "{"), mentions("hf_quant_config.json"));
}

TEST_CASE("a checkpoint may declare its cache's dtype") {
  const Model beside = checkpoint(
      llama_8b, R"({"quant_method": "modelopt", "quant_algo": "FP8"})",
      {{"hf_quant_config.json", R"({"quantization": {"kv_cache_quant_algo": "NVFP4"}})"}});
  CHECK(beside.kv_dtype == nvfp4);
  CHECK(beside.kv_dtype_key == "quantization.kv_cache_quant_algo in hf_quant_config.json");

  const Sidecars fp8_cache{{"hf_quant_config.json", R"({"kv_cache_quant_algo": "FP8"})"}};
  CHECK_FALSE(
      checkpoint(llama_8b, R"({"quant_algo": "FP8", "kv_cache_quant_algo": null})", fp8_cache)
          .kv_dtype);

  const std::string scheme = R"("kv_cache_scheme": {"type": "float", "num_bits": 8})";
  const Model cache_only =
      checkpoint(llama_8b, R"({"quant_method": "compressed-tensors", )" + scheme + "}");
  CHECK(cache_only.kv_dtype == fp8);
  CHECK(cache_only.kv_dtype_key == "quantization_config.kv_cache_scheme");
  CHECK(weights_of(cache_only).format.empty());

  const Model unsized = checkpoint(llama_8b, R"({"quant_algo": "FP2", )" + scheme + "}");
  CHECK(unsized.kv_dtype == fp8);
  CHECK_FALSE(unsized.weights);

  CHECK_FALSE(
      checkpoint(llama_8b, R"({"quant_algo": "FP8", "kv_cache_quant_algo": "INT8"})").kv_dtype);
  CHECK_FALSE(
      checkpoint(llama_8b, R"({"quant_method": "fp8", "kv_cache_scheme": "static"})").kv_dtype);
}

TEST_CASE("what cannot be sized leaves the weights unknown and the cache known") {
  const auto [config, cause] = GENERATE(table<std::string, std::string>({
      {R"({"quant_method": "aqlm"})", "quant_method of quantization_config is 'aqlm'"},
      {R"({"bits": 4})", "quantization_config has no quant_method"},
      {R"("awq")", "quantization_config has no quant_method"},
      {R"({"quant_method": "gptq"})", "quantization_config.bits is missing"},
      {R"({"quant_method": "gptq", "bits": 0})", "quantization_config.bits is 0"},
      {R"({"quant_method": "awq", "modules_to_not_convert": 7})", "modules_to_not_convert is 7"},
      {R"({"quant_method": "mxfp4"})", "quantizes no module"},
      {R"({"quant_method": "compressed-tensors", "format": "mxfp8-quantized"})", "which modules"},
      {R"({"quant_algo": "MIXED_PRECISION"})", "which modules"},
      {compressed(R"({"num_bits": 4})", R"("sparsity_config": {"format": "sparse-24-bitmask"},)"),
       "sparsity_config.format"},
  }));
  const Model model = checkpoint(llama_8b, config);
  CHECK_FALSE(model.weights);
  CHECK(model.cache.size() == 1);
  CHECK_THAT(notes_of(model), mentions(cause) && mentions("--weights"));
}

TEST_CASE("an average bit width, or a matrix that the model lacks, makes an estimate") {
  const std::string config = GENERATE(
      R"({"quant_method": "exl3", "bits": 4.5})",
      R"({"quant_method": "fp8", "ignored_layers": ["model.layers.2.self_attn.novel_proj"]})");
  const Model model = checkpoint(llama_8b, config);
  CHECK(weights_of(model).source == WeightSource::estimated);
  CHECK_THAT(notes_of(model), mentions("the weights are an estimate"));
}

TEST_CASE("the checkpoint has the stored dtype and the draft layers") {
  const Model wide = checkpoint(std::string(llama_8b) + R"(, "dtype": "float32")");
  CHECK(weights_of(wide).checkpoint_bytes == Bytes(Count(8'030'261'248) * 4));

  const std::string drafted = std::string(llama_8b) + R"(, "num_nextn_predict_layers": 1)";
  const auto draft_bytes = [&](const std::string& ignored) {
    const Model model =
        checkpoint(drafted, R"({"quant_algo": "FP8", "ignore": [")" + ignored + "\"]}");
    CHECK(packed_matrices(model) == matrices);
    return weights_of(model).checkpoint_bytes.value_or(Bytes()).count() - loaded_bytes(model);
  };
  CHECK(draft_bytes("mtp*") > 2 * linear / 32);
  CHECK(draft_bytes("mtp*") == draft_bytes("model.layers.32*"));
  CHECK(draft_bytes("mtp*") == draft_bytes("mtp.layers.0*"));
  CHECK(draft_bytes("lm_head") < 2 * linear / 32);
}

}  // namespace
}  // namespace kvsize::test
