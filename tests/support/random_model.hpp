#pragma once

#include <random>

#include "kvsize/model.hpp"

namespace kvsize::test {

/// Seeded choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int between(int least, int most) {
    return least + static_cast<int>(engine_() % static_cast<unsigned>(most - least + 1));
  }

  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return *(values.begin() + between(0, static_cast<int>(values.size()) - 1));
  }

 private:
  std::mt19937 engine_;
};

/// A model that mixes every kind of layer, and takes any tp up to 16 that is a power of two.
Model random_model(Dice& dice);

}  // namespace kvsize::test
