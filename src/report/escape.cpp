#include "report/escape.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace kvsize {
namespace {

/// Whether the text is printable ASCII without any of `Special`. Sweeps ask this millions of
/// times, so the loop has no branch and can be vectorized.
template <char... Special>
bool is_plain(std::string_view text) {
  unsigned char found = 0;
  for (const char c : text) {
    const bool unprintable = static_cast<unsigned char>(c - ' ') > '~' - ' ';
    found |= static_cast<unsigned char>((int{unprintable} | ... | int{c == Special}));
  }
  return found == 0;
}

std::string ascii_json(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

/// The length of the character that starts `text` if it moves the cursor or reorders text, else 0.
std::size_t control_length(std::string_view text) {
  const auto within = [&](std::string_view first, std::string_view last) {
    const std::string_view start = text.substr(0, first.size());
    return start >= first && start <= last ? first.size() : 0;
  };
  using namespace std::string_view_literals;
  return within("\0"sv, "\x1f") + within("\x7f", "\x7f") + within("\xc2\x80", "\xc2\x9f") +
         within("\xe2\x80\xa8", "\xe2\x80\xae") + within("\xe2\x81\xa6", "\xe2\x81\xa9") +
         within("\xef\xbf\xbe", "\xef\xbf\xbf");
}

/// `text` with `replace(c)` for each of its characters that is in `special`.
template <class Replace>
std::string replaced(std::string_view text, std::string_view special, Replace replace) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) == std::string_view::npos) {
      result += c;
    } else {
      result += replace(c);
    }
  }
  return result;
}

}  // namespace

std::string printable(std::string_view text) {
  if (is_plain(text)) {
    return std::string(text);
  }
  const auto valid = nlohmann::json::parse(ascii_json(text)).get<std::string>();
  std::string result;
  for (std::string_view rest = valid; !rest.empty();) {
    const std::size_t length = control_length(rest);
    if (length == 0) {
      result += rest.front();
    } else {
      const std::string quoted = ascii_json(rest.substr(0, length));
      result.append(quoted, 1, quoted.size() - 2);
    }
    rest.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

void write_json_string(Output& out, std::string_view text) {
  if (is_plain<'"', '\\'>(text)) {
    out.write("\"");
    out.write(text);
    out.write("\"");
  } else {
    out.write(ascii_json(text));
  }
}

void write_csv_field(Output& out, std::string_view text) {
  const std::string_view start = trim(text).substr(0, 1);
  const bool is_formula = start == "=" || start == "+" || start == "-" || start == "@";
  // Spreadsheets in some locales split at semicolons, so those are quoted too.
  const bool quoted = is_formula || !is_plain<'"', ',', ';'>(text);
  if (!quoted) {
    out.write(text);
    return;
  }
  out.write(is_formula ? "\"'" : "\"");
  if (is_plain<'"'>(text)) {
    out.write(text);
  } else {
    out.write(replaced(printable(text), "\"", [](char) { return "\"\""; }));
  }
  out.write("\"");
}

void write_markdown_cell(Output& out, std::string_view text) {
  if (is_plain<'\\', '`', '*', '_', '[', ']', '<', '>', '|', '~', '&', '$'>(text)) {
    out.write(text);
  } else {
    out.write(replaced(printable(text), "\\`*_[]<>|~&$", [](char c) {
      return std::string{'\\', c};
    }));
  }
}

std::string xml_text(std::string_view text) {
  return replaced(printable(text), "<>&\"'", [](char c) { return fmt::format("&#{};", int{c}); });
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view safe =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
  if (!text.empty() && text.find_first_not_of(safe) == std::string_view::npos) {
    return std::string(text);
  }
  return "'" + replaced(printable(text), "'", [](char) { return "'\\''"; }) + "'";
}

}  // namespace kvsize
