#include "reader/quantization/module_path.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/text.hpp"
#include "core/words.hpp"

namespace kvsize::quantization {
namespace {

using Words = std::vector<std::string_view>;
using Meaning = std::pair<std::string_view, std::string_view>;

/// Words that lead from a wrapper to its decoder.
constexpr auto wrappers =
    std::to_array<std::string_view>({"model", "language_model", "text_model", "llm", "language",
                                     "thinker", "transformer", "backbone", "gpt_neox", "decoder"});

constexpr auto synonyms = std::to_array<Meaning>({
    {"h", "layers"},
    {"blocks", "layers"},
    {"head", "lm_head"},
    {"output", "lm_head"},
    {"output_layer", "lm_head"},
    {"embed_out", "lm_head"},
    {"embed", "embed_tokens"},
    {"embeddings", "embed_tokens"},
    {"tok_embeddings", "embed_tokens"},
    {"attn", "self_attn"},
    {"attention", "self_attn"},
    {"self_attention", "self_attn"},
    {"ffn", "mlp"},
    {"feed_forward", "mlp"},
    {"block_sparse_moe", "mlp"},
    {"switch_mlp", "experts"},
    {"switch_glu", "experts"},
    {"shared_expert", "shared_experts"},
    {"shared_mlp", "shared_experts"},
    {"share_expert", "shared_experts"},
    {"w1", "gate_proj"},
    {"w2", "down_proj"},
    {"w3", "up_proj"},
    {"wq", "q_proj"},
    {"wk", "k_proj"},
    {"wv", "v_proj"},
    {"wo", "o_proj"},
    {"indexers_proj", "indexer.weights_proj"},
    {"wq_a", "q_a_proj"},
    {"wq_b", "q_b_proj"},
    {"wkv_b", "kv_b_proj"},
    {"wkv_a_with_mqa", "kv_a_proj_with_mqa"},
});

/// Modules that stand for several, fused or not.
constexpr auto compounds = std::to_array<Meaning>({
    {".qkv_proj", ".q_proj .k_proj .v_proj"},
    {".gate_up_proj", ".gate_proj .up_proj"},
    {".in_proj_qkvz", ".in_proj_qkv .in_proj_z"},
    {".in_proj_ba", ".in_proj_b .in_proj_a"},
    {".mixer", ".self_attn .mlp .mamba"},
});

/// A tower is packed or left alone as a whole, whichever of its modules a pattern names.
constexpr auto tower_words = std::to_array<Meaning>({
    {"project|merge|connector|resampler|aligner|embed_vision|embed_audio|mlp1",
     ".multi_modal_projector.*"},
    {"vision|visual|vpm|vit|image", ".visual.* .multi_modal_projector.*"},
    {"audio|sound", ".audio_tower.* .multi_modal_projector.*"},
});

std::string_view without_stars(std::string_view word) {
  word.remove_prefix(std::min(word.find_first_not_of('*'), word.size()));
  return word.substr(0, word.find_last_not_of('*') + 1);
}

bool is_wrapper(std::string_view word) {
  return std::find(wrappers.begin(), wrappers.end(), without_stars(word)) != wrappers.end();
}

std::string usual_word(std::string_view word) {
  std::string usual(word);
  std::replace(usual.begin(), usual.end(), '#', word == "#" ? '#' : '*');
  const std::string_view bare = without_stars(word);
  for (const auto& [other, meaning] : synonyms) {
    // `*attn*` is left as it is, because it also names linear_attn.
    if (bare == other && !(word.starts_with('*') && meaning.ends_with(bare))) {
      return usual.replace(word.find(bare), bare.size(), meaning);
    }
  }
  return usual;
}

/// The words of a path in their usual spelling, with one `model` for any wrappers.
std::vector<std::string> usual_words(std::string_view path) {
  Words words = split(path, '.');
  std::erase(words, "");
  if (words.size() > 1 && without_stars(words.back()) == "weight") {
    words.pop_back();
  }
  const bool skips_to_wrapper = words.size() > 1 && words[0] == "*" && is_wrapper(words[1]);
  const auto first =
      std::find_if_not(words.begin() + (skips_to_wrapper ? 1 : 0), words.end(), is_wrapper);
  std::vector<std::string> usual;
  for (auto word = first; word != words.end(); ++word) {
    const bool follows_experts = !usual.empty() && usual.back() == "experts";
    if (follows_experts && *word != "#" && !word->starts_with('*')) {
      usual.emplace_back("#");  // Some checkpoints stack the experts in one tensor.
    }
    std::string next = usual_word(*word);
    if (!usual.empty() && usual.back() == "#" && next.starts_with("shared_experts")) {
      usual.emplace_back("mlp");  // Some keep the shared expert beside the others' module.
    }
    usual.push_back(std::move(next));
  }
  const std::string_view root = usual.empty() ? "" : without_stars(usual.front());
  if (root != "lm_head" && root != "mtp" && (first != words.begin() || root == "layers") &&
      !(root == "layers" && usual.front().starts_with('*'))) {
    usual.insert(usual.begin(), "model");
  }
  return usual;
}

std::vector<std::string> tower_globs(std::string_view outline) {
  for (const auto& [words, globs] : tower_words) {
    if (contains_any(outline, words) && !contains_any(outline, "per_layer|altup")) {
      const Words parts = split(globs, ' ');
      return {parts.begin(), parts.end()};
    }
  }
  return {};
}

}  // namespace

bool Index::covers(int index) const {
  while (is_prefix && value > 0 && index > value) {
    index /= 10;
  }
  return is_all() || index == value;
}

IndexedPattern take_indices(std::string_view glob) {
  IndexedPattern pattern;
  pattern.outline.reserve(glob.size());
  while (!glob.empty()) {
    const std::string_view word = glob.substr(0, glob.find('.'));
    int value = -1;
    const char* end = std::from_chars(word.data(), word.data() + word.size(), value).ptr;
    const auto digits = static_cast<std::size_t>(end - word.data());
    const std::string_view rest = word.substr(digits);
    Index& index = pattern.outline.ends_with("experts.") ? pattern.expert : pattern.layer;
    if (value >= 0 && index.is_all() && (digits == 1 || word[0] != '0') &&
        (rest.empty() || rest.starts_with('*'))) {
      index = {value, !rest.empty()};
      pattern.outline.append("#").append(rest.empty() ? "" : ".").append(rest);
    } else {
      pattern.outline += word;
    }
    pattern.outline += '.';
    glob.remove_prefix(std::min(word.size() + 1, glob.size()));
  }
  return pattern;
}

std::string usual_path(std::string_view tensor_name) {
  std::string name(tensor_name);
  std::replace(name.begin(), name.end(), '*', '#');
  return fmt::format(".{}.", fmt::join(usual_words(name), "."));
}

std::vector<std::string> usual_globs(std::string_view outline, bool anchored) {
  std::vector<std::string> globs = tower_globs(outline);
  const std::string path = fmt::to_string(fmt::join(usual_words(outline), "."));
  if (!globs.empty() || path.empty()) {
    return globs;
  }
  const std::string_view start = anchored ? "." : "*.";
  globs = {fmt::format("{}{}{}", path.starts_with('*') ? "" : start, path,
                       path.ends_with('*') ? "" : ".*")};
  for (const auto& [compound, parts] : compounds) {
    if (const std::size_t at = globs.front().find(compound); at != std::string::npos) {
      for (const std::string_view part : split(parts, ' ')) {
        globs.push_back(std::string(globs.front()).replace(at, compound.size(), part));
      }
    }
  }
  return globs;
}

bool matches(std::string_view glob, std::string_view path) {
  // The leftmost place for each piece leaves the most room for the rest, so nothing is retried.
  for (bool is_first = true; !glob.empty(); is_first = false) {
    const std::string_view piece = glob.substr(0, glob.find('*'));
    const std::size_t at = path.find(piece);
    if (at == std::string_view::npos || (is_first && at != 0)) {
      return false;
    }
    path.remove_prefix(at + piece.size());
    glob.remove_prefix(std::min(piece.size() + 1, glob.size()));
  }
  return true;
}

}  // namespace kvsize::quantization
