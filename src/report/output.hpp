#pragma once

#include <fmt/compile.h>

#include <array>
#include <cstdio>
#include <iterator>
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

  void write(std::string_view text) { buffer_.append(text); }

  /// In the fewest digits that give the same value, whatever the locale.
  template <class Number>
  void write_number(Number number) {
    std::array<char, 32> digits{};
    const char* end = fmt::format_to(digits.data(), FMT_COMPILE("{}"), number);
    buffer_.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
  }

  template <class... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(buffer_), format, std::forward<Args>(args)...);
  }

  /// Writers call this between rows.
  void flush_if_full() {
    if (buffer_.size() > full) {
      flush();
    }
  }

  /// Throws BrokenPipe or WriteFailure.
  void flush();

  /// What has not been flushed.
  [[nodiscard]] const std::string& text() const { return buffer_; }
  void clear() { buffer_.clear(); }

 private:
  static constexpr std::size_t full = 1 << 16;

  std::FILE* file_;
  std::string buffer_;
};

}  // namespace kvsize
