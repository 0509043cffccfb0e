#include "kvsize/gate.hpp"

#include "core/text.hpp"

namespace kvsize {
namespace {

std::string length_past_limit(const Row& row) {
  if (row.seq_limit && row.workload.seq > *row.seq_limit) {
    return fmt::format("{} tokens past the model's limit of {}", row.workload.seq - *row.seq_limit,
                       *row.seq_limit);
  }
  return "--encoder-seq is past the encoder's limit";
}

}  // namespace

Judgement judge(const Row& row, const Gates& gates) {
  std::vector<std::string> misses;
  if (gates.any() && row.verdict == Verdict::too_long) {
    misses.push_back(length_past_limit(row));
  }
  if (gates.max_cache && row.cache_bytes() > *gates.max_cache) {
    misses.push_back(fmt::format("the cache of {} is {} over --max-cache",
                                 binary_size(row.cache_bytes()),
                                 binary_size(row.cache_bytes() - *gates.max_cache)));
  }
  // Without the weights this is an upper bound, which can fail a gate but never pass it.
  const Bytes headroom = row.headroom_bytes.value_or(row.usable_bytes() - row.cache_bytes_per_gpu);
  const std::string_view bound = row.headroom_bytes ? "" : "at least ";
  if (gates.must_fit && headroom < Bytes()) {
    misses.push_back(
        fmt::format("does not fit, short by {}{} per GPU", bound, binary_size(Bytes() - headroom)));
  }
  if (gates.min_headroom && headroom < *gates.min_headroom) {
    misses.push_back(fmt::format("headroom is {}{} per GPU under --min-headroom", bound,
                                 binary_size(*gates.min_headroom - headroom)));
  }
  if (!misses.empty()) {
    return {Judgement::Outcome::failed, fmt::format("{}", fmt::join(misses, "; "))};
  }
  if (gates.need_a_gpu() && !row.headroom_bytes) {
    return {Judgement::Outcome::undecided, "the weights are unknown; give --weights or --params"};
  }
  return {};
}

}  // namespace kvsize
