#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "kvsize/model.hpp"
#include "kvsize/source.hpp"

namespace kvsize {

/// A JSON file, as saved.
struct TextFile {
  std::string name;  ///< What messages call it.
  std::string text;
};

/// Fetches a file that lies beside the config, such as `hf_quant_config.json`, if there is one.
using SidecarLookup = std::function<std::optional<TextFile>(std::string_view file_name)>;

/// Reads a Hugging Face config.json or a Mistral params.json. Weights are computed.
Model read_config(const TextFile& config, const Dimensions& overrides = {},
                  const SidecarLookup& sidecars = {});

/// Opens part `index` (from 0) of a GGUF that is split into `count` files.
using GgufPartLookup = std::function<std::unique_ptr<ByteSource>(int index, int count)>;

/// Reads a GGUF header. `file` may be any part of a split file. Weights are read.
Model read_gguf(ByteSource& file, const Dimensions& overrides = {},
                const GgufPartLookup& parts = {});

}  // namespace kvsize
