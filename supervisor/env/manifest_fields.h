// Maps a manifest's fields to an EnvironmentSpec's. docs/manifests.md lists them. Thread-safe.

#pragma once

#include <optional>
#include <string>

#include "supervisor/env/json_fields.h"
#include "supervisor/env/manifest.h"
#include "supervisor/model/spec.h"

namespace spotter::internal {

// Does the work of Manifest::ApplyTo(), and leaves the first fault in `manifest`.
void ReadManifestFields(const JsonField& manifest, const ManifestOrigin& origin,
                        const std::optional<std::string>& compiler,
                        const VariableChanges& variables, EnvironmentSpec& spec);

}  // namespace spotter::internal
