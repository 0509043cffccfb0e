#pragma once

#include <string>

#include "core/overloaded.hpp"
#include "kvsize/deployment.hpp"

namespace kvsize {

/// As `--engine` takes it.
inline std::string name_of(const Engine& engine) {
  return std::visit(Overloaded{
                        [](const Minimum&) -> std::string { return "minimum"; },
                        [](const VllmOptions& vllm) {
                          return vllm.version.empty() ? "vllm" : "vllm@" + vllm.version;
                        },
                        [](const SglangOptions&) -> std::string { return "sglang"; },
                        [](const LlamaCppOptions&) -> std::string { return "llama.cpp"; },
                    },
                    engine);
}

}  // namespace kvsize
