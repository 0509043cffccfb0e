#include "reader/load/checkpoint.hpp"

#include "kvsize/read.hpp"
#include "source/file.hpp"

namespace kvsize {

Model load_checkpoint(Folder& folder, const std::string& prefix, ByteSource& config,
                      const LoadOptions& options) {
  const auto sidecars = [&](std::string_view name) -> std::optional<TextFile> {
    if (const auto file = folder.open(prefix + std::string(name))) {
      return TextFile{file->name(), read_text(*file)};
    }
    return std::nullopt;
  };
  return read_config({config.name(), read_text(config)}, options.overrides, sidecars);
}

std::optional<Model> find_checkpoint(Folder& folder, const std::string& prefix,
                                     const LoadOptions& options) {
  for (const std::string_view name : config_names) {
    if (const auto config = folder.open(prefix + std::string(name))) {
      return load_checkpoint(folder, prefix, *config, options);
    }
  }
  return std::nullopt;
}

}  // namespace kvsize
