#include "kvsize/load.hpp"

#include "core/text.hpp"
#include "reader/load/presets.hpp"
#include "source/folder.hpp"

namespace kvsize {

Model load_model(const std::string& name, const LoadOptions& options) {
  if (name == "-" || type_of(name) != std::filesystem::file_type::not_found ||
      name.find('/') != std::string::npos) {
    return load_local_model(name, options);
  }
  if (auto preset = find_preset(name, options.overrides)) {
    return std::move(*preset);
  }
  if (const auto nearest = nearest_name(lowercase(name), preset_names())) {
    fail("{}: no such file or preset; did you mean {}?", name, *nearest);
  }
  fail("{}: no such file or preset; see --list-models", name);
}

}  // namespace kvsize
