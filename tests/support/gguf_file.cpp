#include "support/gguf_file.hpp"

#include "core/overloaded.hpp"

namespace kvsize::test {
namespace {

std::string int32(std::int64_t value) {
  return little_endian(static_cast<std::uint64_t>(value), 4);
}

std::string encode(const GgufFile::Value& value) {
  return std::visit(
      Overloaded{
          [](std::int64_t number) { return int32(number < 0 ? 5 : 4) + int32(number); },
          [](const std::string& text) { return int32(8) + gguf_string(text); },
          [](const std::vector<int>& list) {
            std::string bytes = int32(9) + int32(5) + little_endian(list.size(), 8);
            for (const int item : list) {
              bytes += int32(item);
            }
            return bytes;
          },
          [](const GgufFile::Raw& raw) { return int32(raw.type) + raw.bytes; },
      },
      value);
}

}  // namespace

std::string little_endian(std::uint64_t value, int width) {
  std::string bytes;
  for (int i = 0; i < width; ++i) {
    bytes.push_back(static_cast<char>(value >> (8 * i)));
  }
  return bytes;
}

std::string gguf_string(const std::string& text) { return little_endian(text.size(), 8) + text; }

GgufFile GgufFile::with(std::map<std::string, Value> changes) const {
  GgufFile changed = *this;
  changes.merge(changed.keys);
  changed.keys = std::move(changes);
  return changed;
}

std::string GgufFile::bytes() const {
  std::map<std::string, Value> all = global;
  if (!architecture.empty()) {
    all["general.architecture"] = architecture;
  }
  for (const auto& [key, value] : keys) {
    all[architecture + "." + key] = value;
  }
  std::string bytes =
      "GGUF" + int32(version) + little_endian(tensors.size(), 8) + little_endian(all.size(), 8);
  for (const auto& [key, value] : all) {
    bytes += gguf_string(key) + encode(value);
  }
  for (const Tensor& tensor : tensors) {
    bytes += gguf_string(tensor.name) + little_endian(tensor.shape.size(), 4);
    for (const std::uint64_t length : tensor.shape) {
      bytes += little_endian(length, 8);
    }
    bytes += int32(tensor.type) + little_endian(0, 8);
  }
  return bytes;
}

Model GgufFile::read(const Dimensions& overrides) const {
  return read_gguf_bytes(bytes(), overrides);
}

GgufFile attention_file(std::string architecture, int blocks, int heads, int kv_heads,
                        int head_dim) {
  return {.architecture = std::move(architecture),
          .keys = {{"block_count", blocks},
                   {"context_length", 32768},
                   {"embedding_length", heads * head_dim},
                   {"attention.head_count", heads},
                   {"attention.head_count_kv", kv_heads}}};
}

Model read_gguf_bytes(std::string bytes, const Dimensions& overrides, const GgufPartLookup& parts) {
  MemorySource source("model.gguf", std::move(bytes));
  return read_gguf(source, overrides, parts);
}

}  // namespace kvsize::test
