#include "kvsize/gpu.hpp"

#include <algorithm>

#include "core/embedded.hpp"
#include "core/text.hpp"
#include "kvsize/parse.hpp"

namespace kvsize {
namespace {

struct Catalogue {
  std::vector<Gpu> gpus;
  std::vector<std::string_view> other_words;  ///< For each GPU, what else its name may hold.
};

const Catalogue& catalogue() {
  static const Catalogue parsed = [] {
    Catalogue table;
    const std::vector<std::string_view> lines = split(trim(*embedded_file("gpus.tsv")), '\n');
    for (const std::string_view line : std::span(lines).subspan(1)) {
      const std::vector<std::string_view> cells = split(line, '\t');
      table.gpus.push_back({std::string(cells[0]), std::string(cells[1]), parse_size(cells[2]),
                            static_cast<int>(parse_count(cells[3], 0).value())});
      table.other_words.push_back(cells[4]);
    }
    return table;
  }();
  return parsed;
}

/// Lower case, with a space for each character that is neither a letter nor a digit.
std::string spaced(std::string_view text) {
  std::string words = lowercase(text);
  std::replace_if(
      words.begin(), words.end(),
      [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, ' ');
  return words;
}

std::string squashed(std::string_view text) {
  std::string letters = spaced(text);
  std::erase(letters, ' ');
  return letters;
}

/// Whether `letters` is a run of the card's words, so that spacing and order do not matter.
bool spells(std::string_view letters, const Gpu& gpu, std::string_view other_words) {
  const std::string vocabulary =
      spaced(fmt::format("nvidia amd {} {} {}", gpu.id, gpu.name, other_words));
  std::vector<std::string_view> words = split(vocabulary, ' ');
  for (const std::string_view word : split(vocabulary, ' ')) {
    if (word.ends_with("gb")) {  // 80GB is also typed as 80G and 80.
      words.push_back(word.substr(0, word.size() - 1));
      words.push_back(word.substr(0, word.size() - 2));
    }
  }
  std::vector<bool> reached(letters.size() + 1);
  reached.front() = true;
  for (std::size_t at = 0; at < letters.size(); ++at) {
    for (const std::string_view word : words) {
      if (reached[at] && letters.substr(at).starts_with(word)) {
        reached[at + word.size()] = true;
      }
    }
  }
  return reached.back();
}

std::vector<const Gpu*> cards_spelled(std::string_view name) {
  const Catalogue& table = catalogue();
  const std::string letters = squashed(name);
  std::vector<const Gpu*> cards;
  for (std::size_t i = 0; i < table.gpus.size() && !letters.empty(); ++i) {
    if (spells(letters, table.gpus[i], table.other_words[i])) {
      cards.push_back(&table.gpus[i]);
    }
  }
  return cards;
}

std::string list_of(const std::vector<const Gpu*>& cards) {
  std::vector<std::string_view> ids(cards.size());
  std::transform(cards.begin(), cards.end(), ids.begin(),
                 [](const Gpu* gpu) { return std::string_view(gpu->id); });
  return fmt::format("{}", fmt::join(ids, ", "));
}

/// The cards that share the most telling word with `name`, or else the one it is a typo of.
std::vector<const Gpu*> similar_cards(std::string_view name) {
  std::vector<const Gpu*> best;
  const std::string words = spaced(name);
  for (const std::string_view word : split(words, ' ')) {
    const std::vector<const Gpu*> cards = cards_spelled(word);
    if (!cards.empty() && (best.empty() || cards.size() < best.size())) {
      best = cards;
    }
  }
  if (!best.empty()) {
    return best;
  }
  for (const Gpu& gpu : all_gpus()) {
    const std::string id = spaced(gpu.id);
    const auto near = nearest_name(words, split(id, ' '));
    if (near && near->size() == words.size() && near->front() == words.front()) {
      best.push_back(&gpu);
    }
  }
  return best;
}

Gpu bare_size(std::string_view text) {
  Gpu gpu{.id = std::string(text), .name = std::string(text), .memory = parse_size(text)};
  if (gpu.memory == Bytes()) {
    fail("'{}' is no memory at all; give a size such as 48GiB", text);
  }
  const std::string advertised = fmt::format(" {}GB", text.substr(0, text.find_first_of(" gG")));
  std::vector<std::string> cards;
  for (const Gpu& card : all_gpus()) {
    if (card.name.ends_with(advertised) && lowercase(text).find('g') != std::string::npos) {
      cards.push_back(fmt::format("{} {}", card.name, binary_size(card.memory)));
    }
  }
  if (!cards.empty()) {
    gpu.note = fmt::format("{} is taken as real memory; cards sold as{} really offer: {}", text,
                           advertised, fmt::join(cards, ", "));
  }
  return gpu;
}

/// A number with a unit of memory, or with more digits than any card's name.
bool looks_like_size(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789.-"), text.size());
  const std::string unit = squashed(text.substr(digits));
  return digits > 0 &&
         (unit.empty() ? digits != 4
                       : unit.find_first_not_of("kmgtib") == std::string::npos && unit != "ti");
}

}  // namespace

std::span<const Gpu> all_gpus() { return catalogue().gpus; }

Gpu find_gpu(std::string_view name_or_size) {
  const std::string_view text = trim(name_or_size);
  if (constexpr std::size_t longest = 80; text.size() > longest) {
    fail("a card's name has at most {} characters; --list-gpus shows them", longest);
  }
  for (const Gpu& gpu : all_gpus()) {
    if (gpu.id == text) {
      return gpu;
    }
  }
  if (looks_like_size(text)) {
    return bare_size(text);
  }
  const std::vector<const Gpu*> cards = cards_spelled(text);
  for (const Gpu* gpu : cards) {
    if (cards.size() == 1 || squashed(text).ends_with(squashed(gpu->id))) {
      return *gpu;
    }
  }
  if (!cards.empty()) {
    fail("'{}' could be {}; name one", text, list_of(cards));
  }
  const std::vector<const Gpu*> similar = similar_cards(text);
  fail("'{}' is not a known card; use {}a name from --list-gpus, or a size such as 48GiB", text,
       similar.empty() ? "" : list_of(similar) + ", ");
}

}  // namespace kvsize
