#pragma once

#include <cstddef>

#include "kvsize/error.hpp"

namespace kvsize::quantization {

/// Bounds the time and memory that a config's patterns may take. A unit is about one byte handled.
class Budget {
 public:
  void spend(std::size_t units) {
    if (units > left_) {
      throw Error("the module patterns of the quantization config are too complex to match");
    }
    left_ -= units;
  }

 private:
  std::size_t left_ = std::size_t{64} << 20;
};

}  // namespace kvsize::quantization
