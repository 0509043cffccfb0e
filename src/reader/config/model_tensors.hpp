#pragma once

#include "kvsize/model.hpp"
#include "reader/config/layer_plan.hpp"

namespace kvsize {

/// Sets `model.weights` to the language model's tensors, or says in a note why they are unknown.
void compute_weights(const Config& root, const Stack& decoder, const LayerPlan& plan, Model& model);

}  // namespace kvsize
