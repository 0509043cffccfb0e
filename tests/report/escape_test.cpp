#include "report/escape.hpp"

#include "report/page.hpp"
#include "report/phrases.hpp"
#include "support/catch.hpp"

using namespace kvsize;

namespace {

std::string written(void (*write)(Output&, std::string_view), std::string_view text) {
  Output out;
  write(out, text);
  return out.text();
}

}  // namespace

TEST_CASE("control characters and broken UTF-8 never reach a terminal") {
  CHECK(printable("a\x1b[31mb\n") == "a\\u001b[31mb\\n");
  CHECK(printable("\xc2\x9b\x7f") == "\\u009b\\u007f");
  CHECK(printable("a\x9b") == "a\xef\xbf\xbd");
  CHECK(printable("模型 \"×\"") == "模型 \"×\"");
}

TEST_CASE("a CSV field is quoted as RFC 4180 says, and is never a formula") {
  CHECK(written(write_csv_field, "plain") == "plain");
  CHECK(written(write_csv_field, "a,\"b\"") == "\"a,\"\"b\"\"\"");
  for (const std::string text : {"=1+1", "+1", "-1", "@SUM(A1)", " =1"}) {
    CHECK(written(write_csv_field, text) == "\"'" + text + "\"");
  }
}

TEST_CASE("markup in a name stays text") {
  CHECK(written(write_markdown_cell, "a|<b>[c](d)") == "a\\|\\<b\\>\\[c\\](d)");
  CHECK(written(write_json_string, "\"\\\n") == R"("\"\\\n")");
  CHECK(xml_text("<a>&") == "&#60;a&#62;&#38;");
  CHECK(shell_word("org/name@v1") == "org/name@v1");
  CHECK(shell_word("it's $(x)") == "'it'\\''s $(x)'");
}

TEST_CASE("sizes are printed in both units") {
  CHECK(both_units(Bytes(8'589'934'592)) == "8.59 GB (8.00 GiB)");
  CHECK(both_units(Bytes(2'147'483'648)) == "2.15 GB (2.00 GiB)");
  CHECK(both_units(Bytes(268'435'456)) == "0.27 GB (0.25 GiB)");
  CHECK(both_units(Bytes(6'442'450'944)) == "6.44 GB (6.00 GiB)");
  CHECK(both_units(Bytes(131'072)) == "131,072 B (128.00 KiB)");
}

TEST_CASE("a long name keeps its end, cut between characters") {
  CHECK(shortened("short", 5) == "short");
  CHECK(shortened("org/模型-8b", 6) == "…模型-8b");
}
