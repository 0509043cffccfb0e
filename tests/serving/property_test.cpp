#include <random>

#include "serving/served.hpp"

namespace kvsize::test {
namespace {

/// Seeded draws that are the same with every standard library.
class Dice {
 public:
  int below(int limit) { return static_cast<int>(random_() % static_cast<unsigned>(limit)); }
  bool chance() { return below(4) == 0; }
  /// Spread evenly over the orders of magnitude up to 2^bits.
  Count magnitude(int bits) { return 1 + below(1 << below(bits + 1)); }

  template <class Value>
  Value among(std::initializer_list<Value> values) {
    return values.begin()[below(static_cast<int>(values.size()))];
  }

 private:
  std::mt19937 random_{2027};  // NOLINT(cert-msc51-cpp)
};

Engine draw_vllm(Dice& dice) {
  VllmOptions options{.version = fmt::format("0.{}.2", 10 + dice.below(21)),
                      .enable_prefix_caching = dice.chance(),
                      .speculative_tokens = dice.chance() ? 3 : 0,
                      .no_async_scheduling = dice.chance()};
  if (dice.chance()) {
    options.kv_cache_memory = gibibytes(1 + dice.below(8));
  }
  return options;
}

Engine draw_sglang(Dice& dice) {
  return SglangOptions{.page_size = dice.among({1, 1, 64}),
                       .swa_full_tokens_ratio = dice.among({0.8, 0.3, 0.07}),
                       .mamba_full_memory_ratio = dice.among({0.9, 0.1, 6.0}),
                       .disable_radix_cache = dice.chance()};
}

void check_growth(const Served& served, Dice& dice) {
  const Count seq = dice.magnitude(18);
  const Count batch = dice.magnitude(9);
  const Count longer = seq + dice.magnitude(12);
  const Count larger = batch + dice.magnitude(3);
  CAPTURE(seq, batch, longer, larger);
  REQUIRE(served.headroom(longer, batch) <= served.headroom(seq, batch));
  REQUIRE(served.headroom(seq, larger) <= served.headroom(seq, batch));
  REQUIRE(served.usage(longer, batch).total.sum() >= served.usage(seq, batch).total.sum());
  REQUIRE(served.usage(seq, larger).total.sum() >= served.usage(seq, batch).total.sum());
}

/// The batch fits exactly when the engine starts and its concurrency covers the batch.
void check_agreement(const Served& served, const Deployment& deployment, Dice& dice) {
  const Count seq = dice.magnitude(18);
  const Capacity capacity = served.capacity(seq);
  const Count most =
      static_cast<std::int64_t>(capacity.concurrency.value_or(0)) * deployment.layout.dp;
  const bool starts = served.report(seq).find("Start-up") == std::string::npos;
  CAPTURE(seq, most, served.report(seq));
  REQUIRE(!served.fits(seq, most + 1));
  REQUIRE(served.fits(seq, std::max<Count>(most, 1)) == (starts && most > 0));
  if (starts && deployment.layout.pp == 1) {
    REQUIRE(served.headroom(seq) == capacity.budget.value_or(Bytes()) - served.usage(seq).cache);
  }
}

TEST_CASE("usage never shrinks, and agrees with capacity") {
  const auto draw_engine = GENERATE(draw_vllm, draw_sglang);
  Dice dice;
  int answered = 0;
  for (const std::string_view preset : preset_names()) {
    const Model model = load_model(std::string(preset));
    for (int round = 0; round < 12; ++round) {
      const Deployment deployment{
          .gpu = find_gpu(dice.among({"a100-80gb", "h200", "b200", "1000GiB"})),
          .layout = {dice.among({1, 2, 4}), dice.among({1, 1, 3}), dice.among({1, 1, 2})},
          .cache = dice.chance() ? CachePrecision{fp8, fp8} : CachePrecision{},
          .engine = draw_engine(dice)};
      std::optional<Served> served;
      try {
        served.emplace(model, deployment);
      } catch (const Error&) {
        continue;
      }
      ++answered;
      CAPTURE(preset, round, served->terms().engine);
      for (int question = 0; question < 6; ++question) {
        check_growth(*served, dice);
        check_agreement(*served, deployment, dice);
      }
    }
  }
  CHECK(answered > 150);
}

TEST_CASE("SGLang's fit agrees with its pools wherever the budget falls between two slots") {
  const Model model = load_model("qwen3.5-27b");
  for (int mib = 0; mib < 400; mib += 7) {
    const Served served(weighing(model, gibibytes(50) + mebibytes(mib)),
                        on("h100", SglangOptions{}));
    const Count tokens = served.capacity(1).tokens.value_or(0);
    CAPTURE(mib, tokens);
    REQUIRE(served.fits(tokens));
    REQUIRE(!served.fits(tokens + 1));
  }
}

}  // namespace
}  // namespace kvsize::test
