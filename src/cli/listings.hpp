#pragma once

#include "report/output.hpp"

namespace kvsize::cli {

void list_models(Output& out);
void list_gpus(Output& out);

}  // namespace kvsize::cli
