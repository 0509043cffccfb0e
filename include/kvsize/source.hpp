#pragma once

#include <string>

#include "kvsize/units.hpp"

namespace kvsize {

/// A file that is read in ranges, on disk, on a server or in memory.
class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  /// What messages call the file.
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual Bytes size() = 0;
  /// Up to `length` bytes from `offset`; fewer only at the end of the file.
  [[nodiscard]] virtual std::string read(Bytes offset, Bytes length) = 0;
};

/// Bytes that are already in memory.
class MemorySource final : public ByteSource {
 public:
  MemorySource(std::string name, std::string bytes)
      : name_(std::move(name)), bytes_(std::move(bytes)) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] Bytes size() override { return Bytes(std::ssize(bytes_)); }
  [[nodiscard]] std::string read(Bytes offset, Bytes length) override {
    return offset < size() ? bytes_.substr(static_cast<std::size_t>(offset.value()),
                                           static_cast<std::size_t>(length.value()))
                           : std::string();
  }

 private:
  std::string name_;
  std::string bytes_;
};

}  // namespace kvsize
