#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

#include "source/hub_name.hpp"

namespace kvsize {

/// What huggingface_hub takes from the environment.
struct HubSettings {
  std::string endpoint;  ///< Without a final slash. It may hold a password.
  std::filesystem::path cache;
  std::filesystem::path token_file;
  bool offline = false;
  std::chrono::seconds timeout{};

  static HubSettings from_environment();

  [[nodiscard]] std::filesystem::path cache_of(std::string_view repository) const;
  /// The endpoint as messages show it.
  [[nodiscard]] std::string public_endpoint() const;
  /// Empty for none. It is read only when a request is about to be sent.
  [[nodiscard]] std::string read_token() const;
};

/// What the cache holds of one commit of a repository.
struct Snapshot {
  std::string commit;
  std::filesystem::path files;
  std::filesystem::path absences;  ///< Has an empty file for each that the Hub is known to lack.
};

/// `root` is the repository's folder in the cache.
std::optional<Snapshot> find_snapshot(const std::filesystem::path& root,
                                      const std::string& revision);

}  // namespace kvsize
