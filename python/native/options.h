// Reads the arguments that gym_spotter passes on. All need the GIL, and raise USAGE.

#pragma once

#include <vector>

#include "python/native/values.h"
#include "supervisor/env/environment.h"
#include "tools/spotter/flags.h"

namespace spotter::python {

// From gym_spotter.Options. The result has a `spec`.
cli::Flags ReadOptions(const nb::dict& options);

// From a gym_spotter.Benchmark, and back to its constructor's arguments.
Benchmark ReadBenchmark(nb::handle benchmark);
nb::tuple BenchmarkFields(const Benchmark& benchmark);

// From a dict that has any of EpisodeOptions' fields.
EpisodeOptions ReadEpisodeOptions(const nb::dict& choices);

// An int, a name, or an Event as a dict.
Action ReadAction(nb::handle action);
std::vector<Action> ReadActions(const nb::iterable& actions);

}  // namespace spotter::python
