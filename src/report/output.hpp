#pragma once

#include <cstdio>
#include <string>

#include "core/text.hpp"

namespace kvsize {

/// The reader has gone, as after `| head`.
struct BrokenPipe : std::exception {};

/// Not an Error, which would be blamed on the model being reported.
struct WriteFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Text on its way to a file, in a buffer of bounded size.
class Output {
 public:
  /// Without a file, the text stays in the buffer.
  explicit Output(std::FILE* file = nullptr) : file_(file) {}

  void write(std::string_view text) { buffer_.append(text.data(), text.data() + text.size()); }

  template <class... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(fmt::appender(buffer_), format, std::forward<Args>(args)...);
  }

  /// Writers call this between rows.
  void flush_if_full() {
    if (buffer_.size() > full) {
      flush();
    }
  }

  /// Throws BrokenPipe or WriteFailure.
  void flush();

  [[nodiscard]] fmt::memory_buffer& buffer() { return buffer_; }

 private:
  static constexpr std::size_t full = 1 << 16;

  std::FILE* file_;
  fmt::memory_buffer buffer_;
};

}  // namespace kvsize
