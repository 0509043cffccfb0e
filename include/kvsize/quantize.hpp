#pragma once

#include <string_view>
#include <vector>

#include "kvsize/model.hpp"

namespace kvsize {

/// Stores the model's weights in `format` (`fp8`, `awq`, `nvfp4`, `q4_k_m`) as that format's usual
/// tool would: scales counted, and the modules that it leaves alone left alone. A quantized model
/// is converted from its parameters. Unknown weights stay unknown; an unknown format is an Error.
void quantize_weights(Model& model, std::string_view format);

/// The formats that quantize_weights takes, without their other spellings.
std::vector<std::string_view> weight_format_names();

}  // namespace kvsize
