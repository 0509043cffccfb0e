#include "allocation/allocation.hpp"

#include "allocation/sharding.hpp"
#include "core/text.hpp"

namespace kvsize {
namespace {

DType model_dtype(const Model& model, const Deployment& deployment,
                  std::vector<std::string>& notes) {
  if (deployment.dtype) {
    if (!deployment.dtype->is_unquantized()) {
      fail(
          "--dtype {0} is a quantized format; use --kv-dtype {0} for the cache or "
          "--weight-dtype for the weights",
          deployment.dtype->name);
    }
    return *deployment.dtype;
  }
  if (model.dtype && model.dtype->is_unquantized() && *model.dtype != fp32) {
    return *model.dtype;
  }
  notes.emplace_back(model.dtype == fp32
                         ? "stored as fp32 but sized at 16 bits, as engines load it (--dtype)"
                         : "the model names no dtype, so 16 bits are assumed (--dtype)");
  return bf16;
}

}  // namespace

Terms architecture_terms(const Model& model, const Deployment& deployment,
                         const std::optional<DType>& automatic) {
  Terms terms{
      .default_seq = model.max_seq, .max_seq = model.max_seq, .tight_margin = gibibytes(1.5)};
  const DType dtype = model_dtype(model, deployment, terms.notes);
  const DType fallback = automatic.value_or(model.kv_dtype.value_or(dtype));
  const auto& [key, value] = deployment.cache;
  if (fallback == model.kv_dtype && !(key && value)) {
    terms.notes.push_back(fmt::format("the cache is {} because the checkpoint declares it in {}",
                                      fallback.name, model.kv_dtype_key));
  }
  terms.precision = {dtype, key.value_or(fallback), value.value_or(fallback)};
  terms.formula = CacheFormula(model.cache, terms.precision);
  if (model.weights) {
    terms.weights = total_bytes(model.weights->tensors, dtype);
  }
  return terms;
}

std::unique_ptr<Allocation> allocate(const Model& model, const Deployment& deployment) {
  check_layout(model, deployment.layout);
  return std::visit([&](const auto& options) { return allocate(model, deployment, options); },
                    deployment.engine);
}

}  // namespace kvsize
