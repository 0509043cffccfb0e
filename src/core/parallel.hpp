#pragma once

#include <atomic>
#include <cstddef>
#include <future>
#include <vector>

namespace kvsize {

/// Calls `work` with each index below `count`, on this thread and up to `threads - 1` others. The
/// first exception stops the handing out of indices, and is thrown once all threads have ended.
template <class Work>
void for_each_index(std::size_t count, std::size_t threads, const Work& work) {
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    try {
      for (std::size_t index = next++; index < count; index = next++) {
        work(index);
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < threads) {
    // With both policies, a system that has no thread to spare runs the work later instead.
    others.push_back(std::async(std::launch::async | std::launch::deferred, drain));
  }
  drain();
  for (std::future<void>& other : others) {
    other.get();
  }
}

}  // namespace kvsize
