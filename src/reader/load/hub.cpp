#include "reader/load/hub.hpp"

#include "core/text.hpp"
#include "reader/load/checkpoint.hpp"
#include "reader/load/gguf_files.hpp"
#include "source/hub_folder.hpp"

namespace kvsize {
namespace {

constexpr int attempts = 3;

std::optional<Model> find_gguf(Folder& folder, const HubName& name, const LoadOptions& options) {
  const auto path =
      !name.gguf.empty()
          ? name.gguf
          : choose_gguf(folder, name.subfolder, name.quantization,
                        fmt::format("choose one as {}:QUANTIZATION or :FILE", name.repository));
  const auto file = path ? folder.open(*path) : nullptr;
  if (!file) {
    return std::nullopt;
  }
  Model model = load_gguf(folder, *path, *file, options.overrides);
  model.provenance.file = *path;
  return model;
}

/// The model that `name` picks from a repository, whether cached or remote.
std::optional<Model> find_model(Folder& folder, const HubName& name, const LoadOptions& options) {
  const bool wants_gguf = !name.gguf.empty() || !name.quantization.empty();
  auto model = wants_gguf ? std::nullopt : find_checkpoint(folder, name.subfolder, options);
  if (model) {
    model->name = name.repository;
  } else {
    model = find_gguf(folder, name, options);
  }
  if (model) {
    model->provenance.kind = Provenance::Kind::hub;
    model->provenance.revision = name.revision;
    // Engines cannot name a checkpoint in a subfolder.
    if (name.subfolder.empty() || !model->provenance.file.empty()) {
      model->provenance.target = name.repository;
    }
  }
  return model;
}

void set_location(Model& model, const HubName& name, std::string_view place,
                  std::string_view revision) {
  const std::string path = model.provenance.file.empty() ? name.subfolder : model.provenance.file;
  model.provenance.location =
      fmt::format("{}{}{}{} at {}", place, name.repository, path.empty() ? "" : "/", path,
                  is_commit(revision) ? revision.substr(0, 7) : revision);
}

constexpr std::string_view in_cache = "Hugging Face cache, ";

std::optional<Model> find_cached(const Snapshot& snapshot, const HubName& name,
                                 const LoadOptions& options) {
  LocalFolder folder(snapshot.files);
  auto model = find_model(folder, name, options);
  if (model) {
    set_location(*model, name, in_cache, snapshot.commit);
  }
  return model;
}

Model load_remote(HubClient& client, const std::optional<Snapshot>& snapshot, const HubName& name,
                  const HubSettings& settings, const LoadOptions& options) {
  HubFolder folder(client, snapshot);
  auto model = find_model(folder, name, options);
  if (!model) {
    const std::string_view wanted =
        name.quantization.empty() ? "config.json, params.json or GGUF file" : "GGUF file";
    fail("{}: has no {} at {}; check the name", name.repository,
         name.gguf.empty() ? wanted : name.gguf, name.revision_or_main());
  }
  set_location(*model, name,
               client.was_used() ? settings.public_endpoint() + '/' : std::string(in_cache),
               client.revision());
  return std::move(*model);
}

Model with_note(Model model, std::string_view reason) {
  model.notes.push_back(fmt::format("only the files in the cache were read ({})", reason));
  return model;
}

}  // namespace

Model load_hub_model(std::string_view text, const LoadOptions& options) {
  const HubSettings settings = HubSettings::from_environment();
  const HubName name = parse_hub_name(text, settings.endpoint);
  const auto snapshot = find_snapshot(settings.cache_of(name.repository), name.revision_or_main());

  std::optional<Model> cached;
  std::string cache_problem;
  try {
    cached = snapshot ? find_cached(*snapshot, name, options) : std::nullopt;
  } catch (const Error& error) {
    // The Hub may have what is missing: another quantization, a part, a sidecar.
    if (settings.offline) {
      throw;
    }
    cache_problem = error.what();
  }
  if (cached && has_read_weights(*cached)) {
    return std::move(*cached);
  }
  if (cached && settings.offline) {
    return with_note(std::move(*cached), "HF_HUB_OFFLINE is set");
  }
  if (settings.offline) {
    fail(
        "{}: the Hugging Face cache at {} has no such model at {}, and HF_HUB_OFFLINE is set; "
        "unset it, or download the model",
        name.repository, settings.cache.string(), name.revision_or_main());
  }

  // With an answer in hand, a Hub that is down is not worth waiting for.
  HubClient client(settings, name, snapshot ? snapshot->commit : "", cached ? 1 : attempts);
  try {
    return load_remote(client, snapshot, name, settings, options);
  } catch (const HubError& error) {
    if (cached) {
      return with_note(std::move(*cached), error.what());
    }
    if (!cache_problem.empty()) {
      fail("{} (and {})", cache_problem, error.what());
    }
    throw;
  }
}

}  // namespace kvsize
