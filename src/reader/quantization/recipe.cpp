#include "reader/quantization/recipe.hpp"

#include <algorithm>
#include <tuple>

#include "core/text.hpp"
#include "reader/quantization/regex.hpp"

namespace kvsize::quantization {
namespace {

constexpr std::size_t max_schemes = 256;
// What each costs in the Budget, beside its text.
constexpr std::size_t rule_cost = 64;
constexpr std::size_t outline_cost = 2048;
constexpr std::size_t step_cost = 16;

bool looks_like_regex(std::string_view pattern) {
  return std::any_of(pattern.begin(), pattern.end(), [](char letter) {
    return letter == '\\' || letter == '(' || letter == '[' || letter == '|' || letter == '$' ||
           letter == '^' || letter == '+' || letter == '?';
  });
}

}  // namespace

int Recipe::keep(const Packing& packing) {
  if (!packing) {
    return -1;
  }
  const auto index = std::find(schemes_.begin(), schemes_.end(), *packing) - schemes_.begin();
  if (index == std::ssize(schemes_)) {
    if (schemes_.size() == max_schemes) {
      fail("the quantization config has over {} different schemes", max_schemes);
    }
    schemes_.push_back(*packing);
    used_.push_back(false);
  }
  return static_cast<int>(index);
}

void Recipe::set(std::initializer_list<Part> parts, const Packing& packing) {
  for (const Part part : parts) {
    parts_[part] = {.order = ++rules_, .scheme = keep(packing)};
  }
}

void Recipe::set(std::string_view pattern, const Packing& packing) {
  if (pattern.starts_with("re:")) {
    set_regex(pattern.substr(3), packing);
  } else if (looks_like_regex(pattern)) {
    set_regex(pattern.starts_with('^')
                  ? std::string(pattern)
                  : fmt::format(".*{}", pattern.substr(pattern.starts_with('*') ? 1 : 0)),
              packing);
  } else {
    add(pattern, false, {.scheme = keep(packing)});
  }
}

void Recipe::set_regex(std::string_view pattern, const Packing& packing) {
  const Expansion expansion = expand_regex(pattern, budget_);
  Rule rule{.scheme = keep(packing)};
  if (!expansion.exceptions.empty()) {
    rule.exceptions = static_cast<int>(exceptions_.size());
    auto& exceptions = exceptions_.emplace_back();
    for (const std::string& glob : expansion.exceptions) {
      budget_.spend(outline_cost + step_cost * glob.size());
      const IndexedPattern indexed = take_indices(glob);
      if (!indexed.expert.is_all()) {
        fail("the pattern '{:.60}' excepts single experts", pattern);
      }
      exceptions.push_back({usual_globs(indexed.outline, true), indexed.layer});
    }
  }
  for (const std::string& glob : expansion.globs) {
    add(glob, true, rule);
  }
}

void Recipe::add(std::string_view glob, bool anchored, Rule rule) {
  budget_.spend(rule_cost + glob.size());
  IndexedPattern indexed = take_indices(glob);
  indexed.outline += anchored ? "." : "";  // Keeps the two kinds apart, and means nothing.
  const auto [entry, is_new] = outlines_.try_emplace(std::move(indexed.outline));
  if (is_new) {
    budget_.spend(outline_cost + 4 * step_cost * glob.size());
    entry->second.globs = usual_globs(entry->first, anchored);
  }
  rule.order = ++rules_;
  rule.layer = indexed.layer;
  rule.expert = indexed.expert;
  entry->second.rules.push_back(rule);
}

std::string Recipe::name() const {
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i < schemes_.size(); ++i) {
    if ((used_[i] || !was_used()) &&
        std::count(names.begin(), names.end(), schemes_[i].name) == 0) {
      names.emplace_back(schemes_[i].name);
    }
  }
  return names.size() > 3 ? "mixed" : fmt::to_string(fmt::join(names, "+"));
}

bool Recipe::was_used() const { return std::find(used_.begin(), used_.end(), true) != used_.end(); }

std::optional<std::string> Recipe::unmatched_matrix(int layers) const {
  std::optional<std::string> first;
  for (const auto& [text, outline] : outlines_) {
    const Rule& rule = outline.rules.front();
    const bool is_matrix = rule.scheme >= 0 || text.ends_with("proj.") || text.ends_with("linear.");
    if (!outline.was_matched && is_matrix && !rule.layer.is_all() && rule.layer.value < layers &&
        !outline.globs.empty() && outline.globs.front().starts_with("*.model.")) {
      const std::string name = text.substr(0, text.size() - 1);
      first = std::min(first.value_or(name), name);
    }
  }
  return first;
}

bool Recipe::any_matches(const std::vector<std::string>& globs, std::string_view path) {
  return std::any_of(globs.begin(), globs.end(), [&](const std::string& glob) {
    budget_.spend(step_cost + glob.size());
    return matches(glob, path);
  });
}

void Recipe::find_matches(const std::string& path, int first_layer, std::vector<Match>& found) {
  for (auto& [text, outline] : outlines_) {
    if (any_matches(outline.globs, path)) {
      outline.was_matched = true;
      budget_.spend(step_cost * outline.rules.size());
      for (const Rule& rule : outline.rules) {
        found.push_back({&rule, &path, first_layer});
      }
    }
  }
}

bool Recipe::reaches(const Match& match, int layer) {
  budget_.spend(step_cost);
  const int index = layer - match.first_layer;
  const Rule& rule = *match.rule;
  if (!rule.layer.covers(index) || rule.exceptions < 0) {
    return rule.layer.covers(index);
  }
  const auto& exceptions = exceptions_[static_cast<std::size_t>(rule.exceptions)];
  budget_.spend(exceptions.size());
  return std::none_of(exceptions.begin(), exceptions.end(), [&](const Exception& exception) {
    return exception.layer.covers(index) && any_matches(exception.globs, *match.path);
  });
}

void Recipe::choose_copies(int scheme, Index copies, Count count, Choice& choice) {
  if (copies.is_all()) {
    choice = {scheme};
    return;
  }
  const Count end = copies.is_prefix ? count : std::min(count, Count(copies.value) + 1);
  for (int copy = copies.value; copy < end; ++copy) {
    budget_.spend(rule_cost);
    if (copies.covers(copy)) {
      choice.copies[copy] = scheme;
    }
  }
}

void Recipe::choose(const Match& match, const TensorGroup& tensor, std::vector<Choice>& choices) {
  const Rule& rule = *match.rule;
  if (tensor.layers.empty()) {
    // Its copies are then an encoder's layers. A tower is taken as a whole.
    if (reaches(match, match.first_layer + std::max(rule.layer.value, 0))) {
      const Index copies = tensor.role == Role::tower ? Index() : rule.layer;
      choose_copies(rule.scheme, copies, tensor.copies, choices.front());
    }
    return;
  }
  auto [layer, end] = std::pair(tensor.layers.begin(), tensor.layers.end());
  if (!rule.layer.is_all() && !rule.layer.is_prefix) {
    std::tie(layer, end) =
        std::equal_range(layer, end, std::int64_t{rule.layer.value} + match.first_layer);
  }
  for (; layer != end; ++layer) {
    if (reaches(match, *layer)) {
      const auto place = static_cast<std::size_t>(layer - tensor.layers.begin());
      choose_copies(rule.scheme, rule.expert, tensor.copies, choices[place]);
    }
  }
}

std::vector<Recipe::Choice> Recipe::choices_for(const TensorGroup& tensor, Part part,
                                                std::optional<int> first_draft) {
  std::string path = outlines_.empty() ? "" : usual_path(tensor.name);
  std::string draft_path;
  std::vector<Match> found{{&parts_[part], &path, 0}};
  if (first_draft && !path.empty()) {
    // Checkpoints keep a draft layer either after the decoder's or under `mtp`.
    const std::string within = path.substr(path.find('.', 1));
    path = ".model" + within;
    draft_path = ".mtp" + within;
    find_matches(draft_path, *first_draft, found);
  }
  find_matches(path, 0, found);
  std::sort(found.begin(), found.end(),
            [](const Match& a, const Match& b) { return a.rule->order < b.rule->order; });
  std::vector<Choice> choices(Regrouper(tensor).places());
  for (const Match& match : found) {
    choose(match, tensor, choices);
  }
  return choices;
}

std::vector<TensorGroup> Recipe::sized(const std::vector<TensorGroup>& tensors,
                                       std::optional<int> first_draft) {
  std::vector<TensorGroup> result;
  for (const TensorGroup& tensor : tensors) {
    const auto part = part_of(tensor);
    if (!part) {
      if (std::vector<Match> unused; tensor.linear && !outlines_.empty()) {
        find_matches(usual_path(tensor.name), 0, unused);  // A rule for a router is no stray one.
      }
      result.push_back(tensor);
      continue;
    }
    const auto size_in = [&](int scheme) {
      if (scheme < 0) {
        return tensor.fixed_bytes;
      }
      const auto index = static_cast<std::size_t>(scheme);
      used_[index] = used_[index] || !first_draft;
      return schemes_[index].size(tensor.rows, tensor.columns);
    };
    const std::vector<Choice> choices = choices_for(tensor, *part, first_draft);
    Regrouper groups(tensor);
    for (std::size_t place = 0; place < choices.size(); ++place) {
      std::map<std::optional<Bytes>, Count> copies;
      if (const Count others = tensor.copies - std::ssize(choices[place].copies); others > 0) {
        copies[size_in(choices[place].scheme)] = others;
      }
      for (const auto& [copy, scheme] : choices[place].copies) {
        copies[size_in(scheme)] += 1;
      }
      for (const auto& [size, count] : copies) {
        groups.add(place, count, size);
      }
    }
    groups.append_to(result);
  }
  return result;
}

void Recipe::apply(Weights& weights, int layers) {
  weights.tensors = sized(weights.tensors, std::nullopt);
  weights.draft = sized(weights.draft, layers);
}

}  // namespace kvsize::quantization
