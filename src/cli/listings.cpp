#include "cli/listings.hpp"

#include "kvsize/gpu.hpp"
#include "kvsize/load.hpp"
#include "plan/shape.hpp"
#include "report/page.hpp"

namespace kvsize::cli {

void list_models(Output& out) {
  Page page(out, false);
  for (const std::string_view name : preset_names()) {
    page.paragraph(name, shape_of(load_model(std::string(name))).attention, 26);
  }
}

void list_gpus(Output& out) {
  out.print("{:14}{:20}{:>14}\n", "GPU", "card", "really offers");
  for (const Gpu& gpu : all_gpus()) {
    out.print("{:14}{:20}{:>14}\n", gpu.id, gpu.name, binary_size(gpu.memory));
  }
}

}  // namespace kvsize::cli
