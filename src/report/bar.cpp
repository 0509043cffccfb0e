#include "report/bar.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace kvsize {
namespace {

constexpr int bar_width = 72;

struct Part {
  std::string_view name;
  std::string_view glyph;
  Ink ink;
  std::optional<Bytes> bytes;
};

std::string repeated(std::string_view glyph, int times) {
  std::string text;
  for (int i = 0; i < times; ++i) {
    text += glyph;
  }
  return text;
}

}  // namespace

void write_memory_bar(Page& page, const Row& row) {
  const Bytes used =
      row.required_bytes_per_gpu().value_or(row.cache_bytes_per_gpu) + row.reserve_bytes;
  const Bytes free = std::max(Bytes(), row.gpu.memory - used);
  const std::array parts{
      Part{"weights", "█", Ink::blue, row.weight_bytes_per_gpu},
      Part{"cache", "▓", Ink::cyan, row.cache_bytes_per_gpu},
      Part{"reserve", "░", Ink::plain, row.reserve_bytes},
      Part{row.headroom_bytes ? "free" : "rest", "·", Ink::faint, free},
  };
  const auto cell_of = [&](Bytes bytes) {
    const double share = bytes.gib() / (used + free).gib();
    return static_cast<int>(std::lround(std::clamp(share, 0.0, 1.0) * bar_width));
  };
  // The closing bracket marks the card's end, and what lies past it is the shortfall.
  const int card_end =
      std::min(cell_of(row.gpu.memory), bar_width - (used > row.gpu.memory ? 1 : 0));
  std::string inside;
  std::string outside;
  std::vector<std::string> key;
  Bytes drawn;
  for (const Part& part : parts) {
    const int from = cell_of(drawn);
    const int to = cell_of(drawn += part.bytes.value_or(Bytes()));
    inside += page.paint(part.ink, repeated(part.glyph, std::min(to, card_end) - from));
    outside += page.paint(Ink::red, repeated(part.glyph, to - std::max(from, card_end)));
    key.push_back(fmt::format("{} {} {}", page.paint(part.ink, part.glyph), part.name,
                              part.bytes ? fmt::format("{:.2f}", part.bytes->gib()) : "?"));
  }
  page.line(fmt::format("  [{}]{}", inside, outside));
  page.line(fmt::format("  {}  GiB", fmt::join(key, "  ")));
}

}  // namespace kvsize
