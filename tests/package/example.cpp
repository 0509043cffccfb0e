#include <iostream>
#include <kvsize/kvsize.hpp>

int main() try {
  const kvsize::Model model = kvsize::load_model("llama-2-7b");
  const kvsize::Deployment a100{.gpu = kvsize::find_gpu("A100 80GB")};
  const kvsize::Row row = kvsize::answer(model, a100, {.batch = 16, .seq = 4096});
  std::cout << row.cache_bytes().gib() << " GiB: " << kvsize::name_of(row.verdict) << '\n';
} catch (const kvsize::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
