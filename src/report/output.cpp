#include "report/output.hpp"

#include <cerrno>
#include <system_error>

namespace kvsize {

void Output::flush() {
  if (file_ == nullptr) {
    return;
  }
  const std::size_t size = buffer_.size();
  const bool written =
      std::fwrite(buffer_.data(), 1, size, file_) == size && std::fflush(file_) == 0;
  buffer_.clear();
  if (!written && errno == EPIPE) {
    throw BrokenPipe();
  }
  if (!written) {
    throw WriteFailure(
        fmt::format("cannot write the output: {}", std::generic_category().message(errno)));
  }
}

}  // namespace kvsize
