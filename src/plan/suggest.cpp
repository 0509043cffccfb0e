#include "core/text.hpp"
#include "kvsize/plan.hpp"
#include "kvsize/quantize.hpp"
#include "plan/planner.hpp"

namespace kvsize {
namespace {

/// A copy of the question, to change and ask again.
struct Trial {
  Model model;
  Deployment deployment;
  Request request;
};

struct Change {
  Suggestion suggestion;
  std::function<void(Trial&)> apply;
};

Change operator+(const Change& first, const Change& second) {
  return {{first.suggestion.change + " and " + second.suggestion.change,
           first.suggestion.flags + " " + second.suggestion.flags},
          [=](Trial& trial) {
            first.apply(trial);
            second.apply(trial);
          }};
}

Change smaller_batch(Count batch) {
  return {{"a smaller batch", fmt::format("--batch {}", batch)},
          [=](Trial& trial) { trial.request.batch = batch; }};
}

Change shorter_context(const Workload& workload, Count seq) {
  if (!workload.total_tokens) {
    return {{"a shorter context", fmt::format("--seq {}", seq)},
            [=](Trial& trial) { trial.request.seq = seq; }};
  }
  const Count total = seq * workload.batch;
  return {{"a shorter context", fmt::format("--ctx-size {}", total)}, [=](Trial& trial) {
            if (auto* options = std::get_if<LlamaCppOptions>(&trial.deployment.engine)) {
              options->ctx_size = total;
            }
          }};
}

Change rope_scaling() {
  return {{"a context past the limit", "--allow-long"},
          [](Trial& trial) { trial.request.allow_long = true; }};
}

Change smaller_cache(std::string_view dtype) {
  return {{"an 8-bit cache", fmt::format("--kv-dtype {}", dtype)}, [=](Trial& trial) {
            trial.deployment.cache = {parse_dtype(dtype), parse_dtype(dtype)};
          }};
}

Change smaller_weights(int bits, std::string_view format) {
  return {{fmt::format("{}-bit weights", bits), fmt::format("--weight-dtype {}", format)},
          [=](Trial& trial) { quantize_weights(trial.model, format); }};
}

Change more_gpus(const Layout& now, const Layout& layout) {
  std::vector<std::string> flags;
  const auto add = [&](std::string_view flag, Count Layout::*size) {
    if (layout.*size != 1 || now.*size != 1) {
      flags.push_back(fmt::format("{} {}", flag, layout.*size));
    }
  };
  add("--tp", &Layout::tp);
  add("--pp", &Layout::pp);
  add("--dp", &Layout::dp);
  return {{fmt::format("{} GPU{}", layout.gpus(), layout.gpus() == 1 ? "" : "s"),
           fmt::format("{}", fmt::join(flags, " "))},
          [=](Trial& trial) { trial.deployment.layout = layout; }};
}

bool fits_with(const Question& question, const Change& change) {
  Trial trial{question.model, question.deployment, question.request};
  try {
    change.apply(trial);
    LayoutLadder ladder(trial.model);
    const Planner planner(trial.model, trial.deployment, trial.request, ladder, {});
    planner.check(trial.request.batch, trial.request.seq);
    const Verdict verdict = planner.verdict(trial.request.batch, trial.request.seq);
    return verdict == Verdict::fits || verdict == Verdict::tight;
  } catch (const Error&) {
    return false;  // The engine does not take this change.
  }
}

}  // namespace

std::vector<Suggestion> suggest(const Question& question, const Row& row) {
  std::vector<Suggestion> suggestions;
  if (row.fits().value_or(true) || !row.weight_bytes) {
    return suggestions;
  }
  const auto offer = [&](const Change& change) {
    const bool fits = fits_with(question, change);
    if (fits) {
      suggestions.push_back(change.suggestion);
    }
    return fits;
  };
  if (row.max_batch > Count(0)) {
    offer(smaller_batch(*row.max_batch));
  }
  if (row.max_seq > Count(0)) {
    offer(shorter_context(row.workload, *row.max_seq));
  }
  if (row.verdict == Verdict::too_long) {
    offer(rope_scaling());
    return suggestions;
  }

  const bool gguf = std::holds_alternative<LlamaCppOptions>(question.deployment.engine);
  const Change cache = smaller_cache(gguf ? "q8_0" : "fp8");
  const bool cache_is_enough = offer(cache);
  // Weights that were given as a size stay that size in any format.
  if (row.weights_source != WeightSource::given) {
    const Change eight = smaller_weights(8, gguf ? "q8_0" : "fp8");
    const Change four = smaller_weights(4, gguf ? "q4_k_m" : "int4");
    if (!offer(eight) && !offer(four) && !cache_is_enough) {
      offer(four + cache);
    }
  }
  if (row.min_layout) {
    offer(more_gpus(row.layout, *row.min_layout));
  }
  return suggestions;
}

}  // namespace kvsize
