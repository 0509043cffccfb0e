#pragma once

#include <vector>

#include "reader/config/stack.hpp"

namespace kvsize {

/// Throws Unmodelled if a key that nothing has read suggests a cache other than `cache`.
void refuse_unexplained_keys(const Stack& stack, const std::vector<CacheGroup>& cache);

}  // namespace kvsize
