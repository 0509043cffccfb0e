#pragma once

#include "kvsize/row.hpp"
#include "report/page.hpp"

namespace kvsize {

/// Draws one GPU's memory as a bar of weights, cache, reserve and free memory, with its key.
void write_memory_bar(Page& page, const Row& row);

}  // namespace kvsize
