#pragma once

#include <string>
#include <vector>

#include "report/output.hpp"

namespace kvsize {

/// Lines of memory against a count, with horizontal limits.
struct Chart {
  struct Point {
    Count x;
    Bytes y;
    bool hollow = false;
  };
  struct Series {
    std::string label;
    std::vector<Point> points;
  };
  struct Limit {
    std::string label;
    Bytes y;
  };

  std::string title;
  std::string subtitle;
  std::string x_label;
  std::vector<Series> series;
  std::vector<Limit> limits;
};

void write_svg(Output& out, Chart chart);

}  // namespace kvsize
