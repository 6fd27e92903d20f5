// What to run, how to run it, and what its episodes run on. Plain data.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "proto/spaces.h"
#include "supervisor/guest/cancellation.h"
#include "supervisor/model/recovery.h"
#include "supervisor/placement/device.h"
#include "supervisor/placement/resources.h"
#include "supervisor/process/process.h"

namespace spotter {

// What to run.
struct Program {
  // Never passed through a shell. --working_dir=DIR is added at the end.
  std::vector<std::string> command;
  // Its current directory. Empty means the host's.
  std::string directory;
  GpuUse gpu_use = GpuUse::kUnknown;
  // Files whose ends join each error, as those in its logs/ do. Absolute, or relative to DIR.
  std::vector<std::string> log_files;
  // Variables that steer this program and hold no secret. Crash reports store their values.
  std::vector<std::string> recorded_variables;
};

enum class Transport {
  // Frames for a service on Spotter's runtime, and gRPC for any other.
  kAuto,
  kGrpc,
};

// How to run it.
struct ServiceOptions {
  Device device = Device::kAuto;
  Transport transport = Transport::kAuto;
  // From the spawn to the first answer, over all attempts. The CUDA probe before that gets the
  // same again.
  absl::Duration start_timeout = absl::Seconds(30);
  // For each call. Generous, because a compiler can take minutes.
  absl::Duration call_timeout = absl::Minutes(5);
  // The time between SIGTERM and SIGKILL. Zero kills at once.
  absl::Duration stop_grace = absl::Seconds(2);
  VariableChanges variables;
  // Interrupts the start and the calls.
  std::shared_ptr<Cancellation> cancellation;
  // Raises the service's verbosity, and copies its output to the host's stderr as it comes.
  bool verbose = false;
  // Stores a report of each failure, for `spotter explain` and `spotter replay`.
  bool crash_reports = true;
  Resources resources;
  // For an Environment. A Service stays dead.
  RecoveryOptions recovery;
};

// What episodes run on and report. A choice that is left unset stays as it was.
struct EpisodeOptions {
  // See benchmark.h.
  std::optional<Benchmark> benchmark;
  std::optional<std::string> action_space;
  // For these two, "" means none, and so nothing is computed.
  std::optional<std::string> observation_space;
  std::optional<std::string> reward_space;

  // The arguments of Gymnasium's reset(), for a service that takes them. Given to Make(), each is
  // the default for every episode. Given to Reset(), each is for that episode alone. An episode
  // that has no seed draws one, and the latest seed given to Reset() decides those draws.
  std::optional<uint64_t> seed;
  std::optional<EventMap> options;
};

}  // namespace spotter
