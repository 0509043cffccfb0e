#include "reader/json.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace kvsize {
namespace {

using namespace std::string_view_literals;

std::optional<double> python_float(std::string_view word) {
  if (word == "Infinity" || word == "-Infinity") {
    return (word.front() == '-' ? -1 : 1) * std::numeric_limits<double>::infinity();
  }
  return word == "NaN" ? std::optional(std::numeric_limits<double>::quiet_NaN()) : std::nullopt;
}

/// How files that are mistaken for JSON begin, and what to do about each.
constexpr auto other_files = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"<", "is an HTML page, not JSON; download the raw file (/resolve/ in a Hub URL, not /blob/)"},
    {"version https://git-lfs", "is a Git LFS pointer, not JSON; run `git lfs pull`"},
    {"\xFF\xFE", "is UTF-16; save it as UTF-8"},
    {"\xFE\xFF", "is UTF-16; save it as UTF-8"},
    {"{\0"sv, "is UTF-16; save it as UTF-8"},
    {"\0{"sv, "is UTF-16; save it as UTF-8"},
    {"```", "starts with a Markdown code fence; delete both fences"},
    {"\x1F\x8B", "is compressed with gzip; unpack it"},
    {"Access to model", "is the Hub's refusal of a gated model; log in and download it again"},
});

void reject_other_files(std::string_view name, std::string_view text) {
  if (text.size() > max_json_bytes) {
    fail("{} is larger than the limit of {} MiB for JSON; check that it is the right file", name,
         max_json_bytes >> 20);
  }
  text = trim(text);
  if (text.empty()) {
    fail("{} is empty; download it again", name);
  }
  for (const auto& [start, advice] : other_files) {
    if (text.starts_with(start)) {
      fail("{} {}", name, advice);
    }
  }
}

[[noreturn]] void fail_past_limit(std::string_view name) {
  fail(
      "{} is past the limit for JSON of {} values, nested {} deep; check that it is the right file",
      name, with_commas(max_json_values), max_json_depth);
}

/// Reads the structure, and leaves escapes, UTF-8 and real numbers to nlohmann. Its own parser
/// rejects Python's `Infinity`, keeps the last of two equal keys without a word, and is too slow
/// for a config of 3 MB.
class Parser {
 public:
  Parser(std::string_view name, std::string_view text) : name_(name), text_(text) {}

  Json document() {
    Json json = value(0);
    skip_blanks();
    if (at_ < text_.size()) {
      reject("the end of the file");
    }
    return json;
  }

 private:
  Json value(std::size_t depth) {
    if (depth > max_json_depth) {
      fail_past_limit(name_);
    }
    if (take('{')) {
      return object(depth + 1);
    }
    if (take('[')) {
      return list(depth + 1);
    }
    return take('"') ? Json(string()) : word();
  }

  Json object(std::size_t depth) {
    Json::object_t members;
    for (bool more = !take('}'); more; more = continues('}')) {
      expect('"', "a key in double quotes");
      const std::size_t known = members.size();
      // Keys are often sorted, and the hint then saves the search.
      const auto member = members.try_emplace(members.end(), string());
      expect(':', "':'");
      Json json = value(depth);
      if (members.size() == known && member->second != json) {
        fail("{}: '{:.80}' is given twice with different values; delete one", name_, member->first);
      }
      member->second = std::move(json);
    }
    if (members.size() == 1 && members.begin()->first == "__float__") {
      const auto* spelling = members.begin()->second.get_ptr<const std::string*>();
      if (const auto number = spelling != nullptr ? python_float(*spelling) : std::nullopt) {
        return *number;
      }
    }
    return Json(std::move(members));
  }

  Json list(std::size_t depth) {
    Json::array_t items;
    for (bool more = !take(']'); more; more = continues(']')) {
      items.push_back(value(depth));
    }
    return Json(std::move(items));
  }

  /// The rest of a string whose opening quote was taken.
  std::string string() {
    const std::size_t start = at_;
    bool is_plain = true;
    for (; at_ < text_.size() && text_[at_] != '"'; ++at_) {
      const auto letter = static_cast<unsigned char>(text_[at_]);
      if (letter == '\\' || letter < ' ' || letter > '~') {
        is_plain = false;
        at_ += letter == '\\' ? 1 : 0;
      }
    }
    expect('"', "the end of the string");
    const std::string_view quoted = text_.substr(start - 1, at_ - start + 1);
    return is_plain ? std::string(quoted.substr(1, quoted.size() - 2))
                    : delegate(quoted, "a string in UTF-8, on one line").get<std::string>();
  }

  /// A number, `true`, `false` or `null`.
  Json word() {
    const std::size_t start = at_;
    at_ = std::min(text_.find_first_of(",\n]} \r\t/[{", at_), text_.size());
    const std::string_view token = text_.substr(start, at_ - start);
    std::int64_t integer = 0;
    const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), integer);
    if (error == std::errc() && end == token.data() + token.size()) {
      return integer;
    }
    if (token == "true" || token == "false" || token == "null") {
      return token == "null" ? Json() : Json(token == "true");
    }
    const auto number = python_float(token);
    return number ? Json(*number) : delegate(token, "a value");
  }

  /// Parses the token that was just passed.
  Json delegate(std::string_view token, std::string_view expected) {
    Json json = Json::parse(token, nullptr, false);
    if (json.is_discarded() || token.find('\0') != std::string_view::npos) {
      at_ -= token.size();
      reject(expected);
    }
    return json;
  }

  void skip_blanks() {
    while (at_ < text_.size() &&
           (text_[at_] == ' ' || text_[at_] == '\n' || text_[at_] == '\r' || text_[at_] == '\t')) {
      ++at_;
    }
  }

  bool take(char mark) {
    skip_blanks();
    const bool is_next = at_ < text_.size() && text_[at_] == mark;
    at_ += is_next ? 1 : 0;
    return is_next;
  }

  void expect(char mark, std::string_view expected) {
    if (!take(mark)) {
      reject(expected);
    }
  }

  /// After an item: true at a comma, and false at the closing bracket.
  bool continues(char closing) {
    if (take(',')) {
      return true;
    }
    expect(closing, "a comma or a closing bracket");
    return false;
  }

  [[noreturn]] void reject(std::string_view expected) const {
    const std::string_view before = text_.substr(0, at_);
    const std::string_view rest = text_.substr(before.size());
    std::string cause = fmt::format("expected {}", expected);
    if (rest.empty()) {
      cause = "the file is cut short";
    } else if (rest.front() == '/' || rest.front() == '#') {
      cause = "JSON has no comments";
    } else if (trim(before).ends_with(',') && (rest.front() == '}' || rest.front() == ']')) {
      cause = "a comma comes before the closing bracket";
    }
    fail("{} is not valid JSON at line {}, column {} ({}); correct it or download it again", name_,
         std::count(before.begin(), before.end(), '\n') + 1, before.size() - before.rfind('\n'),
         cause);
  }

  std::string_view name_;
  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

Json parse_json_object(std::string_view name, std::string_view text) {
  if (constexpr std::string_view bom = "\xEF\xBB\xBF"; text.starts_with(bom)) {
    text.remove_prefix(bom.size());
  }
  reject_other_files(name, text);
  // Each value follows one of these marks, so this bounds memory before anything is built.
  const auto marks = std::count_if(text.begin(), text.end(), [](char letter) {
    return letter == ',' || letter == '[' || letter == '{';
  });
  if (static_cast<std::size_t>(marks) > max_json_values) {
    fail_past_limit(name);
  }
  Json json = Parser(name, text).document();
  if (!json.is_object()) {
    fail("{} is JSON but not an object of keys; check that it is the right file", name);
  }
  return json;
}

}  // namespace kvsize
