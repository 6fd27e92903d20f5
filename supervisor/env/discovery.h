// Finds the manifests and the Python entry points that are installed on this machine. Thread-safe.

#pragma once

#include <string>
#include <vector>

#include "supervisor/env/manifest.h"

namespace spotter::internal {

// A Python interpreter, and the directories that it imports packages from.
struct PythonInstall {
  std::string executable;
  std::vector<std::string> path;
};

// Names the Python that runs or launched this process. Without this call, the packages searched are
// those in $PYTHONPATH and those beside the first python3 on PATH.
void UsePython(PythonInstall python);

// The manifests of one directory. A file that cannot be read gives a manifest that has a fault.
using ManifestGroup = std::vector<Manifest>;

// Reads the disk anew, and returns the groups in order of precedence. It starts no process. If
// `variables` sets SPOTTER_PATH, those directories come after the host's own.
std::vector<ManifestGroup> DiscoverManifests(const VariableChanges& variables);

}  // namespace spotter::internal
