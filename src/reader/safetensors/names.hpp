#pragma once

#include <algorithm>
#include <string_view>

namespace kvsize::safetensors {

/// `q_proj` for `model.layers.0.self_attn.q_proj`.
inline std::string_view last_part(std::string_view name) {
  return name.substr(name.rfind('.') + 1);
}

/// `model.layers.0.self_attn` for the same, and nothing for a name without a dot.
inline std::string_view parent_of(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return name.substr(0, dot == std::string_view::npos ? 0 : dot);
}

/// True if `test` holds for any of the `|`-separated `words`.
template <class Test>
bool any_word(std::string_view words, Test test) {
  while (!words.empty()) {
    const std::string_view word = words.substr(0, words.find('|'));
    if (test(word)) {
      return true;
    }
    words.remove_prefix(std::min(word.size() + 1, words.size()));
  }
  return false;
}

inline bool is_any(std::string_view text, std::string_view words) {
  return any_word(words, [text](std::string_view word) { return text == word; });
}

inline bool contains_any(std::string_view text, std::string_view words) {
  return any_word(
      words, [text](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

}  // namespace kvsize::safetensors
