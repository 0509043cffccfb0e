#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace kvsize {

struct EmbeddedFile {
  std::string_view name;  ///< `llama-3.1-8b.json`
  std::string_view text;
};

/// The files in `configs/`, compiled in and sorted by name.
std::span<const EmbeddedFile> embedded_files();

inline std::optional<std::string_view> embedded_file(std::string_view name) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.name == name) {
      return file.text;
    }
  }
  return std::nullopt;
}

}  // namespace kvsize
