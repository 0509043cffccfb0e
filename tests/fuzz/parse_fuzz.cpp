#include <cstdint>

#include "kvsize/gpu.hpp"
#include "kvsize/parse.hpp"
#include "report/escape.hpp"

namespace {

template <class Parser>
void try_parser(Parser parse, std::string_view text) {
  try {
    parse(text);
  } catch (const kvsize::Error&) {
    // A refusal is a right answer; any other exception is a fault.
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try_parser(kvsize::parse_counts, text);
  try_parser(kvsize::parse_parameters, text);
  try_parser(kvsize::parse_reserve, text);
  try_parser(kvsize::parse_fraction, text);
  try_parser(kvsize::parse_dtype, text);
  try_parser(kvsize::find_gpu, text);
  try_parser(kvsize::printable, text);
  return 0;
}
