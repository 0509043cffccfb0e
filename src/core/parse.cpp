#include "kvsize/parse.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace kvsize {
namespace {

struct Unit {
  std::string_view suffix;
  std::int64_t factor;
};

constexpr std::int64_t kibi = 1024;
constexpr std::int64_t kilo = 1000;
constexpr std::int64_t mega = 1'000'000;
constexpr std::int64_t giga = 1'000'000'000;
constexpr std::int64_t tera = 1'000'000'000'000;

constexpr auto count_units = std::to_array<Unit>({{"", 1}, {"k", kibi}, {"m", kibi << 10}});
constexpr auto parameter_units =
    std::to_array<Unit>({{"", 1}, {"k", kilo}, {"m", mega}, {"b", giga}, {"t", tera}});
constexpr auto size_units = std::to_array<Unit>({
    {"", 1},
    {"b", 1},
    {"kb", kilo},
    {"mb", mega},
    {"gb", giga},
    {"tb", tera},
    {"kib", kibi},
    {"mib", kibi << 10},
    {"gib", kibi << 20},
    {"tib", kibi << 30},
});

/// A decimal number and what follows it. The whole part is kept exact.
struct Number {
  Count whole;
  double fraction = 0;
  std::string suffix;

  [[nodiscard]] double real() const { return whole.real() + fraction; }
};

std::optional<Number> read_number(std::string_view text) {
  text = trim(text);
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  const std::vector<std::string_view> parts = split(digits, '.');
  constexpr std::size_t max_digits = 18;
  if (parts.size() > 2 || digits.size() < parts.size() || parts.front().size() > max_digits) {
    return std::nullopt;
  }
  const auto to_count = [](std::string_view part) {
    Count value;
    for (const char digit : part) {
      value = value * 10 + (digit - '0');
    }
    return value;
  };
  Number number{.whole = to_count(parts.front()),
                .suffix = lowercase(trim(text.substr(digits.size())))};
  if (parts.size() == 2) {
    const std::string_view decimals = parts.back().substr(0, max_digits - 1);
    number.fraction =
        to_count(decimals).real() / to_count("1" + std::string(decimals.size(), '0')).real();
  }
  return number;
}

enum class Rounding { allowed, refused };

std::optional<Count> in_units(const std::optional<Number>& number, std::span<const Unit> units,
                              Rounding rounding) {
  for (const Unit& unit : units) {
    if (!number || number->suffix != unit.suffix) {
      continue;
    }
    const Count rest = Bytes(unit.factor).scaled(number->fraction).count();
    const bool exact = rest.real() == number->fraction * Count(unit.factor).real();
    if (exact || (rounding == Rounding::allowed && unit.factor > 1)) {
      return number->whole * unit.factor + rest;
    }
  }
  return std::nullopt;
}

void append_range(std::vector<Count>& values, std::string_view text) {
  const std::size_t dots = text.find("..");
  const std::size_t colon = text.find(':', dots);
  const Count first = parse_count(text.substr(0, dots));
  const Count last = parse_count(text.substr(0, colon).substr(dots + 2));
  const Count step = colon == std::string_view::npos ? 0 : parse_count(text.substr(colon + 1));
  if (first > last) {
    fail("the range '{}' runs backwards; put the smaller end first", text);
  }
  for (Count value = first; value < last && std::ssize(values) <= max_list_values;
       value += std::min(step > 0 ? step : value, last - value)) {
    values.push_back(value);
  }
  values.push_back(last);
}

}  // namespace

Count parse_count(std::string_view text, Count least) {
  const auto count = in_units(read_number(text), count_units, Rounding::refused);
  if (!count || *count < least) {
    fail("'{}' is not a whole number of {} or more and up to 18 digits, such as 4096 or 4k", text,
         least);
  }
  return *count;
}

std::vector<Count> parse_counts(std::string_view text) {
  std::vector<Count> values;
  for (const std::string_view item : split(text, ',')) {
    if (item.size() == 3 && item.front() == '0' && !values.empty()) {
      fail("'{}' looks like one number, but commas separate values; leave them out", text);
    }
    if (item.find("..") == std::string_view::npos) {
      values.push_back(parse_count(item));
    } else {
      append_range(values, item);
    }
    if (std::ssize(values) > max_list_values) {
      fail("the list has over {} values; use a larger step", with_commas(max_list_values));
    }
  }
  return values;
}

Count parse_parameters(std::string_view text) {
  const auto count = in_units(read_number(text), parameter_units, Rounding::allowed);
  if (!count || *count < kilo) {
    fail("'{}' is not a number of parameters, such as 8B, 1.5B or 350M", text);
  }
  return *count;
}

Bytes parse_size(std::string_view text) {
  const auto number = read_number(text);
  const auto bytes = in_units(number, size_units, Rounding::allowed);
  if (!bytes) {
    fail("'{}' is not a size, such as 16GB (10^9 bytes each) or 1.5GiB (2^30)", text);
  }
  // Someone who types 16 means gigabytes, and 16 bytes would turn the verdict.
  if (number->suffix.empty() && *bytes > 0 && *bytes < kilo) {
    fail("'{0}' has no unit; write {0}GB, {0}GiB or, for bytes, {0}B", text);
  }
  return Bytes(*bytes);
}

Reserve parse_reserve(std::string_view text) {
  const auto number = read_number(text);
  if (!number || number->suffix != "%") {
    return {.fixed = parse_size(text)};
  }
  if (number->real() > 100) {
    fail("'{}' is more than the card; use 0% to 100%", text);
  }
  return {.share = number->real() / 100};
}

double parse_fraction(std::string_view text) {
  const auto number = read_number(text);
  if (number && (number->suffix.empty() || number->suffix == "%")) {
    const double fraction = number->suffix.empty() ? number->real() : number->real() / 100;
    if (fraction > 0 && fraction <= 1) {
      return fraction;
    }
  }
  fail("'{}' is not a fraction above 0 and up to 1, such as 0.9", text);
}

}  // namespace kvsize
