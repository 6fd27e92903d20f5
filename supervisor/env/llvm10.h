// The work that CompilerGym's LLVM service leaves to its client. Thread-safe.

#pragma once

#include <optional>

#include "supervisor/model/spec.h"

namespace spotter::internal {

// Turns a benchmark into the bitcode of LLVM 10, since that service reads nothing else. It serves
// as an EnvironmentSpec's `prepare_benchmark`.
absl::StatusOr<std::optional<Benchmark>> ToLlvm10Bitcode(const Benchmark& given,
                                                         const ServiceOptions& options);

// The observation "validation", which runs the service's bitcode.
DerivedObservation Llvm10Validation();

// Adds both of the above and the derived observations, for a user's own build of the service.
void AddCompilerGymClientWork(EnvironmentSpec& spec);

}  // namespace spotter::internal
