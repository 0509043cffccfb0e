#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "kvsize/load.hpp"
#include "source/folder.hpp"

namespace kvsize {

/// What a model folder calls its config, in order of preference.
inline constexpr std::array<std::string_view, 2> config_names{"config.json", "params.json"};

/// Reads `config` with the files beside it, whose paths in `folder` begin with `prefix`: its
/// quantization sidecar and the headers of its safetensors.
Model load_checkpoint(Folder& folder, const std::string& prefix, ByteSource& config,
                      const LoadOptions& options);

/// The same, for the folder's own config if it has one.
std::optional<Model> find_checkpoint(Folder& folder, const std::string& prefix,
                                     const LoadOptions& options);

}  // namespace kvsize
