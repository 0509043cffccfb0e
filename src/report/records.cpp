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
  /// Most cells of a sweep repeat the one above, so each keeps what it last wrote.
  struct Field {
    Column column;
    std::string lead;  ///< All that comes before its value.
    Cell last;         ///< Text and notes in it refer to the two members below.
    std::string text;
    std::vector<std::string> notes;
    std::string written;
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
    for (Field& field : fields_) {
      const Cell cell =
          row.error.empty() || field.column.survives_errors ? field.column.of(row) : Cell();
      if (field.written.empty() || cell != field.last) {
        update(field, cell);
      }
      out_.write(field.written);
    }
  }

  void update(Field& field, const Cell& cell) {
    scratch_.clear();
    scratch_.write(field.lead);
    field.last = cell;
    std::visit(Overloaded{
                   [&](std::monostate) { scratch_.write(dialect_.null); },
                   [&](bool value) { scratch_.write(value ? "true" : "false"); },
                   [&](std::string_view text) {
                     field.last = std::string_view(field.text = text);
                     dialect_.write_text(scratch_, text);
                   },
                   [&](Notes notes) {
                     field.last = Notes{&(field.notes = *notes.list)};
                     dialect_.write_text(scratch_, fmt::format("{}", fmt::join(field.notes, ". ")));
                   },
                   [&](auto number) { scratch_.write_number(number); },
               },
               cell);
    field.written = scratch_.text();
  }

  void end_row() {
    out_.write(dialect_.row_end);
    out_.flush_if_full();
  }

  Output& out_;
  ReportOptions options_;
  Dialect dialect_;
  std::vector<Field> fields_;
  Output scratch_;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Writer> make_record_writer(Output& out, const ReportOptions& options) {
  return std::make_unique<RecordWriter>(out, options);
}

}  // namespace kvsize
