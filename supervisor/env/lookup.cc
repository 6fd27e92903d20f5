#include "supervisor/env/lookup.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/env/built_ins.h"
#include "supervisor/env/discovery.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/fork.h"

namespace spotter::internal {
namespace {

constexpr size_t kMaxBases = 16;
constexpr size_t kMaxFaultsInHint = 10;

// Guarded by HoldOffFork().
std::vector<EnvironmentSpec>& Registered() {
  static auto* const specs = new std::vector<EnvironmentSpec>;
  return *specs;
}

std::optional<EnvironmentSpec> FindRegistered(std::string_view id) {
  const auto held = HoldOffFork();
  const auto found = std::ranges::find(Registered(), id, &EnvironmentSpec::id);
  return found == Registered().end() ? std::nullopt : std::optional(*found);
}

std::string Duplicates(const std::string& id, std::string_view owner) {
  return absl::StrCat("the field \"id\" is a duplicate: \"", id, "\" is also defined by ", owner);
}

// The registry during one lookup or listing. It reads the disk at most once, and only if it must.
class RegistryView {
 public:
  // `options` must outlive this object.
  explicit RegistryView(const LookupOptions& options) : options_(options) {}

  // Returns nothing if there is no such id. `depth` counts the manifests that are based on it.
  absl::StatusOr<std::optional<EnvironmentSpec>> Find(std::string_view id, size_t depth = 0) {
    if (std::optional<EnvironmentSpec> registered = FindRegistered(id)) return registered;
    const Manifest* manifest = FindManifest(id);
    if (!manifest) return std::nullopt;
    return Build(*manifest, depth);
  }

  EnvironmentListing List() {
    EnvironmentListing listing;
    for (const std::vector<Manifest>* manifests : {&BuiltIns(), &OnDisk()}) {
      for (const Manifest& manifest : *manifests) {
        if (absl::StatusOr<EnvironmentSpec> spec = Build(manifest, 0); spec.ok()) {
          listing.specs.push_back(*std::move(spec));
        } else {
          listing.faults.push_back({manifest.id(), spec.status()});
        }
      }
    }
    const auto held = HoldOffFork();
    std::ranges::copy(Registered(), std::back_inserter(listing.specs));
    return listing;
  }

 private:
  // Returns the manifest that owns the id, or null.
  const Manifest* FindManifest(std::string_view id) {
    if (const Manifest* built_in = FindBuiltIn(id)) return built_in;
    const auto found = std::ranges::find(OnDisk(), id, &Manifest::id);
    return id.empty() || found == OnDisk().end() ? nullptr : &*found;
  }

  absl::StatusOr<EnvironmentSpec> Build(const Manifest& manifest, size_t depth) {
    EnvironmentSpec spec;
    if (!manifest.base().empty()) {
      const std::string about = absl::StrCat("the field \"base\" names \"", manifest.base(), "\"");
      if (depth == kMaxBases) return manifest.Error(about + ", whose bases form a cycle");
      ASSIGN_OR_RETURN(std::optional<EnvironmentSpec> base, Find(manifest.base(), depth + 1));
      if (!base) return manifest.Error(about + ", which is no environment");
      spec = *std::move(base);
    }
    RETURN_IF_ERROR(manifest.ApplyTo(spec, options_.compiler, options_.variables));
    return spec;
  }

  // Returns the discovered manifests, of which each that repeats an id has been given a fault.
  const std::vector<Manifest>& OnDisk() {
    if (on_disk_) return *on_disk_;
    std::vector<Manifest>& all = on_disk_.emplace();
    const auto refuse = [](Manifest& manifest, std::string_view owner) {
      manifest =
          Manifest::Faulty(manifest.id(), manifest.origin(), Duplicates(manifest.id(), owner));
    };
    std::map<std::string, size_t> index_of_id;
    for (ManifestGroup& group : DiscoverManifests(options_.variables)) {
      const size_t group_start = all.size();
      for (Manifest& next : group) {
        Manifest& manifest = all.emplace_back(std::move(next));
        if (manifest.id().empty()) continue;
        const auto [first, is_new] = index_of_id.emplace(manifest.id(), all.size() - 1);
        if (FindBuiltIn(manifest.id())) {
          refuse(manifest, "Spotter itself");
        } else if (FindRegistered(manifest.id())) {
          refuse(manifest, "this program");
        } else if (!is_new) {
          refuse(manifest, all[first->second].origin().name);
          // Within one directory, nothing says which of the two the user meant.
          if (first->second >= group_start) refuse(all[first->second], manifest.origin().name);
        }
      }
    }
    return all;
  }

  const LookupOptions& options_;
  std::optional<std::vector<Manifest>> on_disk_;
};

absl::Status UnknownEnvironment(std::string_view id, const EnvironmentListing& listing,
                                const std::vector<std::string>& other_ids) {
  std::vector<std::string> ids;
  std::ranges::transform(listing.specs, std::back_inserter(ids), &EnvironmentSpec::id);
  ids.insert(ids.end(), other_ids.begin(), other_ids.end());
  ServiceError error = GetServiceError(UnknownChoice("environment", id, ids));
  // The id may be in a manifest that could not be read, so those come first.
  std::vector<EnvironmentListing::Fault> faults = listing.faults;
  std::ranges::stable_partition(faults, [](const auto& fault) { return fault.id.empty(); });
  faults.resize(std::min(faults.size(), kMaxFaultsInHint));
  for (const EnvironmentListing::Fault& fault : faults)
    absl::StrAppend(error.mutable_hint(), "\nSkipped ", GetServiceError(fault.error).summary());
  return ToStatus(std::move(error));
}

}  // namespace

absl::Status AddToRegistry(EnvironmentSpec spec) {
  const bool is_built_in = FindBuiltIn(spec.id) != nullptr;
  const auto held = HoldOffFork();
  if (is_built_in || std::ranges::count(Registered(), spec.id, &EnvironmentSpec::id) > 0)
    return UsageError("there is already an environment named \"" + spec.id + "\"");
  Registered().push_back(std::move(spec));
  return absl::OkStatus();
}

absl::StatusOr<EnvironmentSpec> LookUpEnvironment(std::string_view id,
                                                  const LookupOptions& options) {
  RegistryView registry(options);
  ASSIGN_OR_RETURN(std::optional<EnvironmentSpec> spec, registry.Find(id));
  if (!spec) return UnknownEnvironment(id, registry.List(), options.other_ids);
  return *std::move(spec);
}

EnvironmentListing ListRegistry() {
  const LookupOptions options;
  return RegistryView(options).List();
}

}  // namespace spotter::internal
