// The command line, parsed.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/spaces.h"
#include "supervisor/model/spec.h"

namespace spotter::cli {

struct Progress {
  // From 0 to 1.
  double done = 0;
  int64_t steps = 0;
  double baseline = 0;
  double best = 0;
};

struct Flags {
  enum class Command { kHelp, kDoctor, kRun, kTune, kExec, kCheck, kCrashes, kExplain, kReplay };

  Command command = Command::kHelp;
  // What kHelp prints.
  std::string help;
  ServiceOptions service;
  // Those that were given. They are in `service` too.
  std::optional<absl::Duration> start_timeout;
  std::optional<absl::Duration> call_timeout;

  // The target: exactly one of these three.
  std::string id;
  std::string address;
  std::vector<std::string> program;
  std::vector<std::string> log_files;

  std::optional<std::string> benchmark;
  std::vector<std::string> compiler_flags;
  std::optional<std::string> compiler;
  std::optional<std::string> action_space;
  // At most one of these two.
  std::optional<std::string> maximize;
  std::optional<std::string> minimize;

  // For run.
  std::vector<std::string> actions;
  // Each an observation and a file.
  std::vector<std::pair<std::string, std::string>> saves;
  // For run and check.
  std::vector<std::string> observe;

  // For tune and check.
  std::optional<int64_t> steps;
  std::optional<absl::Duration> time;
  std::optional<uint64_t> seed;
  // For tune.
  std::optional<int> jobs;
  enum class Search { kAuto, kGreedy, kRandom } search = Search::kAuto;
  std::optional<std::string> output;

  // For exec. One copy leaves this unset.
  std::optional<int> copies;
  bool dry_run = false;
  bool json = false;

  // For explain and replay. Empty means the newest.
  std::string report;
  bool shorten = false;
  bool gdb = false;
  bool trust = false;

  // No flag sets the rest. They are for whoever runs the command: main(), or Python.

  // Whether the user has asked it to stop, by which they also cancel `service.cancellation`.
  std::function<bool()> interrupted = [] { return false; };
  // Told of each of tune's candidates, on the event thread, in place of the terminal.
  std::function<void(const Progress&)> on_progress;
  // What `benchmark` stands for, which then need not be on this machine.
  std::optional<Benchmark> loaded_benchmark;
  // What `id`, `address` or `program` stands for.
  std::optional<EnvironmentSpec> spec;
};

// `args` leaves out the program's name. The error is USAGE.
absl::StatusOr<Flags> ParseFlags(std::vector<std::string> args);

// Whether --json is among our own arguments, even if they do not parse.
bool WantsJson(const std::vector<std::string>& args);

// The arguments of a `run` on the same target, benchmark and device.
std::vector<std::string> RunArguments(const Flags& flags, const std::string& benchmark,
                                      const std::string& actions, const std::string& observe);

}  // namespace spotter::cli
