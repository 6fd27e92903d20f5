#pragma once

#include <string>
#include <vector>

#include "supervisor/spotter.h"

namespace spotter {

// What this machine offers, and what is wrong with it.
struct Checkup {
  struct Compiler {
    // The first environment that drives it, and that spec's `compiler`.
    std::string environment;
    std::string name;
    // If the version is empty, the error says why.
    std::string version;
    ServiceError error;
  };
  struct Problem {
    std::string problem;
    std::string fix;
  };

  // Something that Spotter uses where a kernel has it, and what is lost without it.
  struct Lack {
    std::string feature;
    std::string effect;
  };

  HostReport host;
  std::vector<Compiler> compilers;
  std::vector<Problem> problems;
  std::vector<Lack> kernel_lacks;
};

// Probes the machine, and starts each compiler's service once. Of `options`, it reads the
// cancellation, and the start timeout as a limit for the CUDA probe.
absl::StatusOr<Checkup> Doctor(const ServiceOptions& options = {});

}  // namespace spotter
