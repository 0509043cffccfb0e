#pragma once

#include <string>
#include <string_view>

#include "report/output.hpp"

// Names, keys and notes come from users' files. These functions keep them text in each medium.
namespace kvsize {

/// Valid UTF-8 in which control and direction characters are spelled out, as in `\u001b`.
std::string printable(std::string_view text);

void write_json_string(Output& out, std::string_view text);

/// RFC 4180, with an apostrophe before what a spreadsheet would run as a formula.
void write_csv_field(Output& out, std::string_view text);

void write_markdown_cell(Output& out, std::string_view text);

std::string xml_text(std::string_view text);

/// One word for a POSIX shell.
std::string shell_word(std::string_view text);

}  // namespace kvsize
