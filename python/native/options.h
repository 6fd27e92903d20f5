// Reads the arguments that gym_spotter passes on. Each function needs the GIL, and may raise USAGE.

#pragma once

#include <vector>

#include "python/native/values.h"
#include "supervisor/env/environment.h"
#include "tasks/arguments.h"

namespace spotter::python {

// Reads gym_spotter.Options, and resolves them.
tasks::Arguments ReadOptions(const nb::dict& options, bool is_search = false);

// Convert from a gym_spotter.Benchmark, and back to the arguments of its constructor.
Benchmark ReadBenchmark(nb::handle benchmark);
nb::tuple BenchmarkFields(const Benchmark& benchmark);

// Reads a dict that has any of EpisodeOptions' fields.
EpisodeOptions ReadEpisodeOptions(const nb::dict& choices);

// `timeout` is None or a number of seconds.
StepOptions ReadStepOptions(nb::handle timeout);

// An action is an int, a name, a _core.Event, or an Event as a dict.
Action ReadAction(nb::handle action);
std::vector<Action> ReadActions(const nb::iterable& actions);

// Reads the argument of Environment.restore(), which _core.pyi describes.
EpisodeSnapshot ReadSnapshot(const nb::dict& fields);

}  // namespace spotter::python
