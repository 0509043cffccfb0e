#include "allocation/vllm/version.hpp"

#include <charconv>
#include <optional>

#include "core/text.hpp"

namespace kvsize::vllm {
namespace {

/// Takes `prefix` and the number after it off the front of `text`.
std::optional<int> take_number(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) {
    return std::nullopt;
  }
  int number = 0;
  const auto [end, error] =
      std::from_chars(text.data() + prefix.size(), text.data() + text.size(), number);
  if (error != std::errc() || number < 0) {
    return std::nullopt;
  }
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return number;
}

bool is_build_suffix(std::string_view text) {
  return text.empty() || text.starts_with("rc") || text.starts_with(".dev") ||
         text.starts_with(".post") || text.starts_with('+');
}

}  // namespace

std::string Version::name() const { return fmt::format("0.{}.{}", series, patch); }

Version parse_version(std::string_view text) {
  if (text.empty()) {
    return newest;
  }
  std::string_view rest = text.substr(text.starts_with('v') ? 1 : 0);
  const auto series = take_number(rest, "0.");
  const auto patch = take_number(rest, ".");
  if (!series || *series < oldest.series || *series > newest.series || !is_build_suffix(rest)) {
    fail("--engine vllm@{} is not a release whose rules kvsize knows; use vllm@0.{} to vllm@0.{}",
         text, oldest.series, newest.series);
  }
  return {*series, patch.value_or(0)};
}

}  // namespace kvsize::vllm
