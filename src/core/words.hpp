#pragma once

#include <algorithm>
#include <string_view>

// Lists of words in one string, such as `q_proj|wq|query`, which tables hold without allocating.
namespace kvsize {

/// Removes and returns what comes before the first `separator`.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

template <class Test>
constexpr bool any_word(std::string_view words, Test test, char separator = '|') {
  while (!words.empty()) {
    if (test(take_until(words, separator))) {
      return true;
    }
  }
  return false;
}

constexpr bool is_any(std::string_view text, std::string_view words) {
  return any_word(words, [text](std::string_view word) { return text == word; });
}

constexpr bool contains_any(std::string_view text, std::string_view words, char separator = '|') {
  const auto is_inside = [text](std::string_view word) {
    return text.find(word) != std::string_view::npos;
  };
  return any_word(words, is_inside, separator);
}

}  // namespace kvsize
