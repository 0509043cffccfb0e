#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "kvsize/row.hpp"

namespace kvsize {

struct Notes {
  const std::vector<std::string>* list;
  bool operator==(const Notes& other) const { return *list == *other.list; }
};

using Cell = std::variant<std::monostate, bool, std::int64_t, double, std::string_view, Notes>;

struct Column {
  std::string_view name;
  Cell (*of)(const Row&);
  bool survives_errors = false;
};

/// The keys of JSON and the columns of CSV and Markdown, in order.
std::span<const Column> all_columns();

/// The columns in a comma-separated list of names.
std::vector<Column> parse_columns(std::string_view names);

}  // namespace kvsize
