// The subcommands. Each returns what to print in both forms, and main() prints one.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tasks/summary/json.h"
#include "tools/spotter/flags.h"

namespace spotter::cli {

struct Output {
  // Adds to `text`, with the label in a column on the left and control characters escaped.
  void AddRow(std::string_view label, std::string_view value);

  Json json = Json::object();
  std::string text;
  // A failure that came after there was something worth printing.
  absl::Status late_error;
  // In place of the usual one.
  std::optional<int> exit_status;
  // If not 0, the command ends by this signal.
  int signal = 0;
};

absl::StatusOr<Output> Doctor(const Flags& flags);
absl::StatusOr<Output> Run(const Flags& flags);
absl::StatusOr<Output> Tune(const Flags& flags);
absl::StatusOr<Output> Exec(const Flags& flags);
absl::StatusOr<Output> Check(const Flags& flags);
absl::StatusOr<Output> Crashes();
absl::StatusOr<Output> Explain(const Flags& flags);
absl::StatusOr<Output> Replay(const Flags& flags);

// Runs `command` once, or if the benchmark is a directory, on each of its files.
absl::StatusOr<Output> OnEachBenchmark(const Flags& flags,
                                       absl::StatusOr<Output> (*command)(const Flags&));

}  // namespace spotter::cli
