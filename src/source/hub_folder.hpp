#pragma once

#include <optional>

#include "source/folder.hpp"
#include "source/hub_client.hpp"

namespace kvsize {

/// A repository on the Hub. What the cache has, or knows to be absent, is not asked for.
class HubFolder final : public Folder {
 public:
  HubFolder(HubClient& client, std::optional<Snapshot> cached)
      : client_(client), cached_(std::move(cached)) {}

  [[nodiscard]] std::string name() const override { return client_.repository(); }
  [[nodiscard]] std::vector<std::string> list() override { return client_.list_files(); }
  [[nodiscard]] bool is_remote() const override { return true; }

 private:
  [[nodiscard]] std::unique_ptr<ByteSource> open_inside(const std::string& path) override;

  HubClient& client_;
  std::optional<Snapshot> cached_;
};

}  // namespace kvsize
