#pragma once

#include "kvsize/model.hpp"
#include "reader/config/config.hpp"

namespace kvsize {

/// Fills `model.serving` from the keys that only vLLM and SGLang read. `text` is the decoder's
/// config with its family's defaults. The rest of the model must be complete.
void read_serving_traits(const Config& root, const Config& text, Model& model);

}  // namespace kvsize
