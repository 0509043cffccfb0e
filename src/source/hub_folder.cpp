#include "source/hub_folder.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace kvsize {
namespace {

constexpr Bytes first_request(1 << 16);
constexpr Bytes max_read_ahead = mebibytes(2);
/// Whatever kvsize reads is at the start of a file, so no header can make it download the weights.
constexpr Bytes max_fetched = mebibytes(128);

/// Keeps the start of a file on the Hub, and extends it as it is read.
class HubFile final : public ByteSource {
 public:
  HubFile(HubClient& client, std::string path, Fragment start)
      : client_(client), path_(std::move(path)), start_(std::move(start)) {}

  [[nodiscard]] std::string name() const override { return client_.repository() + '/' + path_; }

  [[nodiscard]] Bytes size() override {
    if (!start_.file_size && has_extension(path_, ".json")) {
      extend_to(max_fetched);
    }
    if (!start_.file_size) {
      client_.give_up(
          fmt::format("the server does not state the size of {}; check HF_ENDPOINT", path_));
    }
    return *start_.file_size;
  }

  [[nodiscard]] std::string read(Bytes offset, Bytes length) override {
    const Bytes end = std::min(offset + length, start_.file_size.value_or(offset + length));
    if (end > held()) {
      extend_to(end);
    }
    return offset < held() ? start_.bytes.substr(static_cast<std::size_t>(offset.value()),
                                                 static_cast<std::size_t>(length.value()))
                           : std::string();
  }

 private:
  [[nodiscard]] Bytes held() const { return Bytes(std::ssize(start_.bytes)); }

  void extend_to(Bytes end) {
    if (end > max_fetched) {
      fail("{}: its header runs past the limit of {}; check that it is the right file", name(),
           binary_size(max_fetched));
    }
    // A header of unknown length is read in small steps, each of which would be a round trip.
    const Bytes ahead = std::min(std::max(held() * 2, first_request), max_read_ahead);
    const auto more = client_.fetch(path_, held(), std::max(end - held(), ahead));
    if (more) {
      start_.bytes += more->bytes;
      start_.file_size = start_.file_size ? start_.file_size : more->file_size;
    }
    if (held() < std::min(end, start_.file_size.value_or(end))) {
      client_.give_up(fmt::format("the server sent only part of {}; try again", path_));
    }
  }

  HubClient& client_;
  std::string path_;
  Fragment start_;
};

}  // namespace

std::unique_ptr<ByteSource> HubFolder::open_inside(const std::string& path) {
  if (cached_) {
    auto file = LocalFolder(cached_->files).open(path);
    if (file || type_of(cached_->absences / path) == std::filesystem::file_type::regular) {
      return file;
    }
  }
  auto start = client_.fetch(path, Bytes(), first_request);
  return start ? std::make_unique<HubFile>(client_, path, std::move(*start)) : nullptr;
}

}  // namespace kvsize
