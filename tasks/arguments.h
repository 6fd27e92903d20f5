#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tasks/tune/tune.h"

namespace spotter::tasks {

// What a user asked for. The command fills it in from flags, and Python from keywords.
struct Arguments {
  // Copies the timeouts that were given into `service`.
  void ApplyTimeouts();
  // Applies the timeouts, fills in `spec`, and reads `benchmark` unless `episodes` has one already.
  absl::Status Resolve();

  // Exactly one of `id`, `address` and `command` is set.
  std::string id;
  std::string address;
  std::vector<std::string> command;

  std::vector<std::string> log_files;
  std::optional<std::string> compiler;
  // At most one of `maximize` and `minimize` is set.
  std::optional<std::string> maximize;
  std::optional<std::string> minimize;
  // A timeout that was given overrides a crash report's, and tune's limit on a slow candidate.
  std::optional<absl::Duration> start_timeout;
  std::optional<absl::Duration> call_timeout;
  // A URI or a path, as it was typed.
  std::optional<std::string> benchmark;
  std::vector<std::string> compiler_flags;
  // The rest of the benchmark's program, and what it runs with.
  std::vector<std::string> other_sources;
  std::vector<std::string> args;
  std::optional<std::string> stdin_file;
  std::vector<std::string> input_files;

  enum class Goal { kUnstated, kSize, kSpeed };
  Goal optimize_for = Goal::kUnstated;
  // In a search, the goal of speed and the reward for it each imply the other.
  bool is_search = false;

  EnvironmentSpec spec;
  ServiceOptions service;
  EpisodeOptions episodes;
  TuneOptions tune;

 private:
  absl::Status ChooseGoalAndReward();
  absl::Status ReadBenchmark();
};

// Tells a URI from a path. A URI may omit its scheme if it has a version, as cbench-v1/qsort does.
bool LooksLikeUri(const std::string& text);

}  // namespace spotter::tasks
