#include "kvsize/quantize.hpp"

#include <cmath>

#include "quantization/checkpoint.hpp"

namespace kvsize::test {
namespace {

using namespace llama;

Model converted(std::string_view format, const std::string& quantization = "") {
  Model model = checkpoint(llama_8b, quantization);
  quantize_weights(model, format);
  return model;
}

TEST_CASE("quantized Llama 3.1 8B is within 1.5% of what vLLM logs") {
  const auto [format, logged_gib] = GENERATE(table<std::string, double>({{"bf16", 14.99},
                                                                         {"fp8", 8.49},
                                                                         {"int8", 8.49},
                                                                         {"int4", 5.38},
                                                                         {"awq", 5.39},
                                                                         {"gptq", 5.38}}));
  CAPTURE(format);
  CHECK(std::abs(Bytes(loaded_bytes(converted(format))).gib() / logged_gib - 1) < 0.015);
}

TEST_CASE("a GGUF mix has the size that llama-quantize gives Llama 3.1 8B") {
  // From llama-quantize --dry-run, in MiB.
  const auto [format, mebibytes] = GENERATE(table<std::string, double>({{"q8_0", 8137.64},
                                                                        {"q6_k", 6282.97},
                                                                        {"q5_k_m", 5459.93},
                                                                        {"q5_k_s", 5332.43},
                                                                        {"q5_1", 5779.74},
                                                                        {"q5_0", 5332.43},
                                                                        {"q4_k_m", 4685.3},
                                                                        {"q4_k_s", 4467.8},
                                                                        {"q4_1", 4885.12},
                                                                        {"q4_0", 4437.8},
                                                                        {"iq4_nl", 4481.8},
                                                                        {"iq4_xs", 4269.15},
                                                                        {"q3_k_l", 4114.27},
                                                                        {"q3_k_m", 3825.27},
                                                                        {"q3_k_s", 3487.27},
                                                                        {"q2_k", 3024.38}}));
  const Model model = converted(format);
  CAPTURE(format);
  CHECK(std::abs(loaded_bytes(model).real() / 1048576 - mebibytes) < 0.01);
  CHECK(weights_of(model).source == WeightSource::estimated);
}

TEST_CASE("a quantized model is converted from its parameters") {
  const std::string awq = R"({"quant_method": "awq", "modules_to_not_convert": ["mlp"]})";
  CHECK(loaded_bytes(converted("float32", awq)) == Count(8'030'261'248) * 4);
  CHECK(loaded_bytes(converted("nvfp4", awq)) == linear / 16 * 9 + 8 * matrices + unpacked_bytes);
}

TEST_CASE("a model that already has the format is left as it is") {
  const std::string awq = R"({"quant_method": "awq", "modules_to_not_convert": ["mlp"]})";
  CHECK(packed_matrices(converted("AWQ", awq)) == Count(32) * 4);
}

TEST_CASE("every listed format keeps the parameters and names itself") {
  for (const std::string_view format : weight_format_names()) {
    const Weights weights = weights_of(converted(format));
    CHECK(weights.format == format);
    CHECK(parameter_count(weights.tensors) == 8'030'261'248);
  }
}

TEST_CASE("unknown weights stay unknown, and an unknown format is refused") {
  CHECK_FALSE(converted("fp8", R"({"quant_method": "aqlm"})").weights);
  CHECK_THROWS_WITH(converted("nvfp44"), mentions("--weight-dtype 'nvfp44'") && mentions("nvfp4"));
}

}  // namespace
}  // namespace kvsize::test
