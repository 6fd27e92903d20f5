// Reads the "name=value" options that c.h lists. A wrong name or value gives USAGE. Thread-safe.

#pragma once

#include "absl/status/statusor.h"
#include "tasks/arguments.h"

namespace spotter::c_api {

// Adds the options to `given`, which names the service, and resolves it.
absl::Status ReadMakeOptions(const char* const* options, tasks::Arguments& given);

absl::StatusOr<EpisodeOptions> ReadResetOptions(const char* const* options);

}  // namespace spotter::c_api
