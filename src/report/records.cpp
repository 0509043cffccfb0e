#include <fmt/compile.h>

#include <utility>

#include "core/overloaded.hpp"
#include "report/escape.hpp"
#include "report/explanation.hpp"
#include "report/writer.hpp"

namespace kvsize {
namespace {

/// The punctuation in which JSON, JSON Lines, CSV and Markdown differ.
struct Dialect {
  std::string_view file_start, row_start, key_end, between_cells, row_end, between_rows, file_end;
  std::string_view null;
  void (*write_text)(Output&, std::string_view);

  [[nodiscard]] bool has_header() const { return key_end.empty(); }
};

Dialect dialect_of(Format format) {
  switch (format) {
    case Format::json:
      return {"[\n", "  {\n    ", ": ",   ",\n    ",        "\n  }",
              ",\n", "\n]\n",     "null", write_json_string};
    case Format::jsonl:
      return {"", "{", ":", ",", "}\n", "", "", "null", write_json_string};
    case Format::csv:
      return {"", "", "", ",", "\r\n", "", "", "", write_csv_field};
    default:
      return {"", "| ", "", " | ", " |\n", "", "", "", write_markdown_cell};
  }
}

class RecordWriter final : public Writer {
 public:
  RecordWriter(Output& out, const ReportOptions& options)
      : out_(out), options_(options), dialect_(dialect_of(options.format)) {
    for (const Column& column : options.columns.empty() ? all_columns() : options.columns) {
      std::string lead(fields_.empty() ? dialect_.row_start : dialect_.between_cells);
      if (!dialect_.has_header()) {
        lead += fmt::format("\"{}\"{}", column.name, dialect_.key_end);
      }
      fields_.push_back({column, std::move(lead)});
    }
  }

  void write(const Question& question, const Row& row) override {
    write_cells(row);
    if (options_.explain) {
      out_.print("{}\"explain\"{}{}", dialect_.between_cells, dialect_.key_end,
                 explanation_json(explain(question, row)));
    }
    end_row();
  }

  void write_failure(const Row& row) override {
    write_cells(row);
    end_row();
  }

  void finish() override { out_.write(dialect_.file_end); }

 private:
  struct Field {
    Column column;
    std::string lead;  ///< All that comes before its value.
  };

  void start_file() {
    out_.write(dialect_.file_start);
    if (dialect_.has_header()) {
      write_heading([](const Column& column) { return column.name; });
    }
    if (options_.format == Format::markdown) {
      write_heading([](const Column&) { return "---"; });
    }
  }

  template <class Label>
  void write_heading(Label label) {
    for (const Field& field : fields_) {
      out_.print("{}{}", field.lead, label(field.column));
    }
    out_.write(dialect_.row_end);
  }

  void write_cells(const Row& row) {
    if (std::exchange(started_, true)) {
      out_.write(dialect_.between_rows);
    } else {
      start_file();
    }
    for (const auto& [column, lead] : fields_) {
      out_.write(lead);
      write_cell(row.error.empty() || column.survives_errors ? column.of(row) : Cell());
    }
  }

  void write_cell(const Cell& cell) {
    std::visit(Overloaded{
                   [&](std::monostate) { out_.write(dialect_.null); },
                   [&](bool value) { out_.write(value ? "true" : "false"); },
                   [&](std::string_view text) { dialect_.write_text(out_, text); },
                   [&](Notes notes) { write_notes(notes); },
                   [&](auto number) {
                     fmt::format_to(fmt::appender(out_.buffer()), FMT_COMPILE("{}"), number);
                   },
               },
               cell);
  }

  void write_notes(Notes notes) {
    joined_.clear();
    for (const std::string& note : notes) {
      joined_.append(joined_.empty() ? "" : ". ").append(note);
    }
    dialect_.write_text(out_, joined_);
  }

  void end_row() {
    out_.write(dialect_.row_end);
    out_.flush_if_full();
  }

  Output& out_;
  ReportOptions options_;
  Dialect dialect_;
  std::vector<Field> fields_;
  std::string joined_;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Writer> make_record_writer(Output& out, const ReportOptions& options) {
  return std::make_unique<RecordWriter>(out, options);
}

}  // namespace kvsize
