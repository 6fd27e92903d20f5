// The command line, parsed.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/env/service.h"

namespace spotter::cli {

struct Flags {
  enum class Command { kHelp, kDoctor, kRun, kTune };

  Command command = Command::kHelp;
  // What kHelp prints.
  std::string help;
  bool verbose = false;
  ServiceOptions service;

  // The target: exactly one of these three.
  std::string id;
  std::string address;
  std::vector<std::string> program;

  std::optional<std::string> benchmark;
  std::optional<std::string> action_space;
  // At most one of these two.
  std::optional<std::string> maximize;
  std::optional<std::string> minimize;

  // For run.
  std::vector<std::string> actions;
  std::vector<std::string> observe;

  // For tune.
  std::optional<int64_t> steps;
  std::optional<absl::Duration> time;
  std::optional<uint64_t> seed;
};

// `args` leaves out the program's name. The error is USAGE.
absl::StatusOr<Flags> ParseFlags(std::vector<std::string> args);

// Whether --json is among our own arguments, even if they do not parse.
bool WantsJson(const std::vector<std::string>& args);

// The arguments of a `run` on the same target, benchmark and device.
std::vector<std::string> RunArguments(const Flags& flags, const std::string& benchmark,
                                      const std::string& actions, const std::string& observe);

}  // namespace spotter::cli
