#include "reader/quantization/regex.hpp"

#include <algorithm>
#include <charconv>

#include "core/text.hpp"

namespace kvsize::quantization {
namespace {

using Globs = std::vector<std::string>;

constexpr int max_nesting = 16;
constexpr int max_repeats = 16;
constexpr std::string_view digits = "0123456789";

class Expander {
 public:
  Expander(std::string_view pattern, Budget& budget)
      : pattern_(pattern), rest_(pattern), budget_(budget) {}

  Expansion expand() {
    Globs globs = alternatives({""}, 0);
    if (!rest_.empty()) {
      refuse("has an unmatched bracket");
    }
    return {finished(std::move(globs)), finished(std::move(exceptions_))};
  }

 private:
  /// A match may stop before the name ends, unless it is tied to the end with `$`.
  static Globs finished(Globs globs) {
    for (std::string& glob : globs) {
      const std::size_t end = glob.find('$');
      if (end == std::string::npos) {
        glob += '*';
      } else {
        glob.resize(end);
      }
    }
    return globs;
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    fail("the pattern '{:.60}' {}", pattern_, problem);
  }

  bool take(std::string_view token) {
    const bool found = rest_.starts_with(token);
    rest_.remove_prefix(found ? token.size() : 0);
    return found;
  }

  char next() {
    if (rest_.empty()) {
      refuse("ends too early");
    }
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    return letter;
  }

  void append(Globs& to, std::string glob) {
    budget_.spend(glob.size() + 2 * sizeof(std::string));
    to.push_back(std::move(glob));
  }

  Globs product(const Globs& heads, const Globs& tails) {
    Globs joined;
    for (const std::string& head : heads) {
      for (const std::string& tail : tails) {
        append(joined, head + tail);
      }
    }
    return joined;
  }

  /// Each of `heads` followed by each alternative. Heads are passed down for lookaheads.
  Globs alternatives(const Globs& heads, int depth) {
    if (depth > max_nesting) {
      refuse("is nested too deeply");
    }
    Globs all;
    do {
      for (std::string& glob : sequence(product(heads, {""}), depth)) {
        append(all, std::move(glob));
      }
    } while (take("|"));
    if (depth > 0 && !take(")")) {
      refuse("has an unmatched bracket");
    }
    return all;
  }

  Globs sequence(Globs heads, int depth) {
    while (!rest_.empty() && rest_.front() != '|' && rest_.front() != ')') {
      if (take("(?!")) {
        except(heads, depth);
      } else if (const std::string word = take_word(); !word.empty()) {
        heads = product(heads, {word});
      } else {
        heads = product(heads, repeated(depth));
      }
    }
    return heads;
  }

  /// Characters that stand for themselves, up to one that is repeated. A bare dot is among them,
  /// since it is nearly always an unescaped separator.
  std::string take_word() {
    std::string word;
    while (!rest_.empty()) {
      const std::size_t length = rest_.starts_with("\\.") ? 2 : 1;
      if ((length == 1 && rest_.substr(0, 1).find_first_of("\\^$*+?{[()|") == 0) ||
          rest_.substr(length, 1).find_first_of("*+?{") == 0) {
        break;
      }
      word += rest_[length - 1];
      rest_.remove_prefix(length);
    }
    return word;
  }

  void except(const Globs& heads, int depth) {
    if (depth > 0) {
      refuse("has a lookahead inside a group");
    }
    for (std::string& glob : alternatives(heads, depth + 1)) {
      // Right after `.*` there is always a place where the lookahead holds.
      if (!heads.front().ends_with('*')) {
        append(exceptions_, std::move(glob));
      }
    }
  }

  Globs repeated(int depth) {
    const bool is_any = rest_.starts_with('.') || rest_.starts_with("\\w") ||
                        rest_.starts_with("\\S") || rest_.starts_with("[^");
    Globs once = atom(depth);
    if (take("*") || take("+")) {
      take("?");
      if (is_any || once.size() > digits.size()) {
        return {"*"};
      }
      if (once.size() == digits.size() && once.front() == "0") {
        return {"#"};
      }
      refuse("repeats something other than a digit or any character");
    }
    if (is_any && once.front() != ".") {
      refuse("has a character class that only `*` or `+` may follow");
    }
    if (take("?")) {
      once.emplace_back();
    }
    return take("{") ? counted(once) : once;
  }

  Globs counted(const Globs& once) {
    const int least = number();
    const int most = take(",") ? number() : least;
    if (!take("}") || most > max_repeats) {
      refuse("has a count that cannot be expanded");
    }
    Globs all;
    Globs run{""};
    for (int times = 0; times <= most; ++times) {
      run = times == 0 ? run : product(run, once);
      all.insert(all.end(), times < least ? run.end() : run.begin(), run.end());
    }
    if (all.empty()) {
      refuse("has a count that cannot be expanded");
    }
    return all;
  }

  int number() {
    int value = max_repeats + 1;
    const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value).ptr;
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    return value;
  }

  Globs atom(int depth) {
    if (take("(?:") || (!rest_.starts_with("(?") && take("("))) {
      return alternatives({""}, depth + 1);
    }
    if (take("[")) {
      return character_class();
    }
    if (take("^") || take("\\b")) {
      return {""};
    }
    if (take("\\w") || take("\\S")) {
      return {"*"};
    }
    if (take("\\d")) {
      return range('0', '9');
    }
    if (rest_.substr(0, 1).find_first_of("(*+?{") == 0) {
      refuse("uses syntax that is not supported");
    }
    take("\\");
    return {std::string(1, next())};
  }

  Globs character_class() {
    Globs letters;
    while (!take("]")) {
      for (std::string& letter : take("\\d") ? range('0', '9') : class_member()) {
        append(letters, std::move(letter));
      }
    }
    if (letters.empty()) {
      refuse("has an empty character class");
    }
    return letters;
  }

  Globs class_member() {
    take("\\");
    const char first = next();
    return range(first, !rest_.starts_with("-]") && take("-") ? next() : first);
  }

  static Globs range(char first, char last) {
    Globs letters;
    for (int code = static_cast<unsigned char>(first); code <= static_cast<unsigned char>(last);
         ++code) {
      letters.emplace_back(1, static_cast<char>(code));
    }
    return letters;
  }

  std::string_view pattern_;
  std::string_view rest_;
  Budget& budget_;
  Globs exceptions_;
};

}  // namespace

Expansion expand_regex(std::string_view pattern, Budget& budget) {
  return Expander(pattern, budget).expand();
}

}  // namespace kvsize::quantization
