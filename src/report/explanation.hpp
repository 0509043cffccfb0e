#pragma once

#include <string>

#include "kvsize/explain.hpp"
#include "report/page.hpp"

namespace kvsize {

/// The working of each group of layers.
void write_groups(Page& page, const std::vector<GroupWorking>& groups);

void write_facts(Page& page, const std::vector<Fact>& facts);

/// One line of JSON.
std::string explanation_json(const Explanation& explanation);

}  // namespace kvsize
