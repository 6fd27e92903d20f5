// Manifests: EnvironmentSpecs that are written as JSON. docs/manifests.md describes the format.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "absl/status/status.h"
#include "supervisor/model/spec.h"

namespace spotter::internal {

// Where a manifest was found.
struct ManifestOrigin {
  // What errors call the manifest. For a file, this is its path.
  std::string name;
  // Where the manifest's relative paths start. Empty if it has no directory of its own.
  std::string directory;
  // The program that ${python} stands for. Empty if there is none.
  std::string python;
  // A built-in manifest skips the slow checks, which would lengthen every program's start.
  bool built_in = false;
};

// One environment's manifest, whose fields are not checked until ApplyTo(). Thread-safe.
class Manifest {
 public:
  // Returns the manifests in `text`, which holds one or a list. A text that cannot be parsed gives
  // one manifest, which has a fault and no id.
  static std::vector<Manifest> Parse(std::string_view text, const ManifestOrigin& origin);
  // Returns the manifest of a program that runs in the host's current directory.
  static Manifest ForCommand(const std::string& id, const std::string& description,
                             const std::vector<std::string>& command, ManifestOrigin origin);
  // Returns a manifest that cannot be used, for the reason in `fault`.
  static Manifest Faulty(std::string id, ManifestOrigin origin, std::string fault);

  // Each is empty if the manifest does not give it as a string.
  const std::string& id() const { return id_; }
  const std::string& base() const { return base_; }
  const ManifestOrigin& origin() const { return origin_; }

  // Sets the fields of `spec` that the manifest gives. `spec` starts as the base's, or empty. The
  // user's choice of compiler is `compiler`, or else is read from the variables of a child that has
  // these `variables`. USAGE if the manifest is malformed, or leaves the spec contradictory.
  absl::Status ApplyTo(EnvironmentSpec& spec, const std::optional<std::string>& compiler,
                       const VariableChanges& variables) const;

  // Returns a USAGE error that names the manifest, and then the `fault`.
  absl::Status Error(std::string_view fault, std::string_view hint = "") const;

 private:
  Manifest() = default;
  Manifest(std::shared_ptr<const nlohmann::json> json, ManifestOrigin origin);

  // Null or not an object only if `fault_` is set.
  std::shared_ptr<const nlohmann::json> json_;
  ManifestOrigin origin_;
  std::string id_;
  std::string base_;
  std::string fault_;
};

}  // namespace spotter::internal
