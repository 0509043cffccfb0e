#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "kvsize/read.hpp"

/// Any text gives a model that has layers and a cache, or an Error.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const kvsize::Model model = kvsize::read_config({"config.json", {data, data + size}});
    if (model.layers < 1 || model.cache.empty()) {
      std::abort();
    }
  } catch (const kvsize::Error&) {
    return 0;
  }
  return 0;
}
