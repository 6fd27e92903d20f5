// The subcommands. Each returns what to print in both forms, and main() prints one.

#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "tasks/summary/summary.h"
#include "tools/spotter/flags.h"

namespace spotter::cli {

using tasks::DescribePlacement;
using tasks::Dump;
using tasks::Json;
using tasks::MessageToJson;

struct Output : tasks::Summary {
  // If it is set, it replaces the usual exit status.
  std::optional<int> exit_status;
  // If not 0, the command ends by this signal.
  int signal = 0;
};

absl::StatusOr<Output> Doctor(const Flags& flags);
absl::StatusOr<Output> Run(const Flags& flags);
absl::StatusOr<Output> Tune(const Flags& flags);
absl::StatusOr<Output> Exec(const Flags& flags);
absl::StatusOr<Output> Check(Flags flags);
absl::StatusOr<Output> Crashes();
absl::StatusOr<Output> Explain(const Flags& flags);
absl::StatusOr<Output> Replay(const Flags& flags);

// Resolves the flags and runs `command`: once, or if the benchmark is a directory, on each file.
absl::StatusOr<Output> OnEachBenchmark(Flags flags,
                                       absl::StatusOr<Output> (*command)(const Flags&));

}  // namespace spotter::cli
