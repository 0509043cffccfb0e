#include "report/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "report/escape.hpp"
#include "report/phrases.hpp"

namespace kvsize {
namespace {

constexpr double canvas_width = 900;
constexpr double left = 70;
constexpr double right = 670;
constexpr double top = 70;
constexpr double bottom = 450;
constexpr double line_height = 18;
constexpr std::size_t most_marked_points = 40;

/// The Okabe-Ito colours, which readers with colour blindness can tell apart.
constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};
constexpr std::array dashes{"none", "9 3", "2 3", "9 3 2 3"};

/// 1, 2 or 5 times a power of ten that cuts `span` into about six parts.
double tick_step(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 6)));
  const double rest = span / 6 / power;
  return power * (rest > 5 ? 10 : rest > 2 ? 5 : rest > 1 ? 2 : 1);
}

class Drawing {
 public:
  Drawing(Output& out, Chart chart) : out_(out), chart_(std::move(chart)) {
    double highest = 1e-6;
    double highest_start = 0;
    for (Chart::Series& series : chart_.series) {
      std::sort(series.points.begin(), series.points.end(),
                [](const Chart::Point& a, const Chart::Point& b) { return a.x < b.x; });
      highest_start = std::max(highest_start, series.points.front().y.gib());
      for (const Chart::Point& point : series.points) {
        xs_.push_back(point.x);
        highest = std::max(highest, point.y.gib());
      }
    }
    std::sort(xs_.begin(), xs_.end());
    xs_.erase(std::unique(xs_.begin(), xs_.end()), xs_.end());
    std::sort(chart_.limits.begin(), chart_.limits.end(),
              [](const Chart::Limit& a, const Chart::Limit& b) { return a.y < b.y; });
    // Far above the largest card, a line's height tells nothing and would flatten the rest.
    const double limit = chart_.limits.back().y.gib();
    const double ceiling =
        limit > 0 ? std::clamp(highest, limit, 3 * std::max(limit, highest_start)) : highest;
    y_step_ = tick_step(ceiling);
    y_top_ = (std::floor(ceiling / y_step_) + 1) * y_step_;
    logarithmic_ = xs_.size() > 2 && xs_[xs_.size() / 2] < xs_.back() / 3;
  }

  void draw() {
    const double height = bottom + 60 + line_height * static_cast<double>(chart_.series.size());
    out_.print(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" )"
               R"(viewBox="0 0 {0} {1}" font-family="sans-serif" font-size="12" role="img">)"
               "\n<title>{2}</title>\n"
               R"(<rect width="{0}" height="{1}" fill="white"/>)"
               "\n"
               R"(<clipPath id="plot"><rect y="{3}" width="{0}" height="{1}"/></clipPath>)"
               "\n",
               canvas_width, height, xml_text(chart_.title), top);
    text(left, 26, chart_.title, R"(font-size="16" font-weight="bold")");
    text(left, 46, chart_.subtitle, R"(fill="#555")");
    draw_axes();
    draw_limits();
    for (std::size_t i = 0; i < chart_.series.size(); ++i) {
      draw_series(i);
    }
    out_.write("</svg>\n");
  }

 private:
  [[nodiscard]] double x_of(Count x) const {
    const auto scale = [&](Count count) {
      return logarithmic_ ? std::log2(count.real()) : count.real();
    };
    const double span = scale(xs_.back()) - scale(xs_.front());
    return left + (right - left) * (span > 0 ? (scale(x) - scale(xs_.front())) / span : 0.5);
  }
  [[nodiscard]] double y_of(double gib) const { return bottom - (bottom - top) * gib / y_top_; }

  void text(double x, double y, std::string_view words, std::string_view style = "") {
    out_.print("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, style, xml_text(words));
  }
  void line(double x1, double y1, double x2, double y2, std::string_view style) {
    out_.print("<path d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\" {}/>\n", x1, y1, x2, y2, style);
  }

  void draw_axes() {
    for (int tick = 0; tick * y_step_ < y_top_ * 1.001; ++tick) {
      const double y = y_of(tick * y_step_);
      line(left, y, right, y, tick == 0 ? R"(stroke="#333")" : R"(stroke="#e4e4e4")");
      text(left - 8, y + 4, fmt::format("{:g}", tick * y_step_), R"(text-anchor="end")");
    }
    double last = -canvas_width;
    for (const Count value : xs_) {
      if (const double x = x_of(value); x - last >= 48) {
        line(x, bottom, x, bottom + 5, R"(stroke="#333")");
        text(x, bottom + 19, short_count(value), R"(text-anchor="middle")");
        last = x;
      }
    }
    text((left + right) / 2, bottom + 38, chart_.x_label + (logarithmic_ ? " (log scale)" : ""),
         R"(text-anchor="middle")");
    text(-(top + bottom) / 2, 22, "GiB per GPU",
         R"-(text-anchor="middle" transform="rotate(-90)")-");
  }

  /// A label that would cover the one below it moves up, and is left out if there is no room.
  void draw_limits() {
    double label_y = bottom + line_height;
    for (const Chart::Limit& limit : chart_.limits) {
      const double y = y_of(std::max(0.0, limit.y.gib()));
      line(left, y, right, y, R"(stroke="#444" stroke-dasharray="5 4")");
      label_y = std::min(y, label_y - 12);
      if (label_y > line_height) {
        line(right, y, right + 10, label_y, R"(stroke="#999")");
        text(right + 13, label_y + 4, limit.label, R"(font-size="11")");
      }
    }
  }

  void draw_series(std::size_t index) {
    const Chart::Series& series = chart_.series[index];
    const char* colour = colours.at(index % colours.size());
    const std::string stroke =
        fmt::format(R"(stroke="{}" stroke-width="2" stroke-dasharray="{}")", colour,
                    dashes.at(index / colours.size() % dashes.size()));
    out_.print(R"-(<g clip-path="url(#plot)"><polyline fill="none" {} points=")-", stroke);
    for (const Chart::Point& point : series.points) {
      out_.print("{:.1f},{:.1f} ", x_of(point.x), y_of(point.y.gib()));
    }
    out_.write("\"/>\n");
    if (series.points.size() <= most_marked_points) {
      for (const Chart::Point& point : series.points) {
        out_.print(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.5" stroke="{}" fill="{}">)"
                   "<title>{}: {}</title></circle>\n",
                   x_of(point.x), y_of(point.y.gib()), colour, point.hollow ? "white" : colour,
                   with_commas(point.x), binary_size(point.y));
      }
    }
    out_.write("</g>\n");
    const double key_y = bottom + 58 + line_height * static_cast<double>(index);
    line(left, key_y - 4, left + 28, key_y - 4, stroke);
    text(left + 36, key_y, series.label);
  }

  Output& out_;
  Chart chart_;
  std::vector<Count> xs_;
  double y_step_ = 1;
  double y_top_ = 1;
  bool logarithmic_ = false;
};

}  // namespace

void write_svg(Output& out, Chart chart) { Drawing(out, std::move(chart)).draw(); }

}  // namespace kvsize
