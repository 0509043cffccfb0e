#include "report/writer.hpp"

namespace kvsize {
namespace {

constexpr std::size_t most_gpus_in_detail = 4;
/// A grid is held in memory until it is complete. Larger sweeps stream as a table.
constexpr std::size_t most_cells_in_grids = 2048;

std::unique_ptr<Writer> make_text_writer(Output& out, const ReportOptions& options) {
  const Extent& extent = options.extent;
  const bool one_model = extent.models == 1 && !extent.compares;
  const bool one_plan = one_model && extent.workloads() * extent.deployments() == extent.gpus;
  if (options.explain || (one_plan && extent.gpus <= most_gpus_in_detail)) {
    return make_detail_writer(out, options);
  }
  if (one_model && extent.batches > 1 && extent.seqs > 1 &&
      extent.workloads() * extent.deployments() <= most_cells_in_grids) {
    return make_grid_writer(out, options);
  }
  return make_table_writer(out, options);
}

}  // namespace

std::unique_ptr<Writer> make_writer(Output& out, const ReportOptions& options) {
  switch (options.format) {
    case Format::text:
      return make_text_writer(out, options);
    case Format::svg:
      return make_plot_writer(out, options);
    default:
      return make_record_writer(out, options);
  }
}

}  // namespace kvsize
