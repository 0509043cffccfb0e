#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "kvsize/read.hpp"

namespace kvsize::test {

/// `value` as `width` little-endian bytes.
std::string little_endian(std::uint64_t value, int width);

/// A string as GGUF stores it: its length, then its bytes.
std::string gguf_string(const std::string& text);

/// Describes a GGUF header and writes it.
struct GgufFile {
  /// A value's type number and its bytes, for what the other alternatives cannot say.
  struct Raw {
    std::uint32_t type = 0;
    std::string bytes;
  };
  using Value = std::variant<std::int64_t, std::string, std::vector<int>, Raw>;
  struct Tensor {
    std::string name;
    std::vector<std::uint64_t> shape;  ///< Columns first.
    std::uint32_t type = 0;
  };

  std::string architecture;
  std::map<std::string, Value> keys;    ///< Without the architecture's prefix.
  std::map<std::string, Value> global;  ///< By their whole names.
  std::vector<Tensor> tensors;
  std::uint32_t version = 3;

  /// A copy with these keys added or replaced.
  [[nodiscard]] GgufFile with(std::map<std::string, Value> changes) const;
  [[nodiscard]] std::string bytes() const;
  [[nodiscard]] Model read(const Dimensions& overrides = {}) const;
};

/// Metadata for layers of plain attention, trained on 32,768 tokens.
GgufFile attention_file(std::string architecture, int blocks, int heads, int kv_heads,
                        int head_dim);

/// Reads `bytes` as `model.gguf`.
Model read_gguf_bytes(std::string bytes, const Dimensions& overrides = {},
                      const GgufPartLookup& parts = {});

}  // namespace kvsize::test
