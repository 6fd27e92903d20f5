#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/spotter.h"

namespace spotter::cli {

struct Verdict {
  enum Result { kPass, kFail, kSkip };
  Result result = kPass;
  std::string detail;
};

// The tests behind `spotter check`. Each gets a service of its own, so that one fault does not
// hide the next. An error from a test is the service's failure of it.
class Examiner {
 public:
  struct Options {
    EnvironmentSpec spec;
    ServiceOptions service;
    // Empty means the default.
    std::optional<Benchmark> benchmark;
    std::optional<std::string> action_space;
    // Empty means all.
    std::vector<std::string> observations;
    int64_t steps = 0;
    uint64_t seed = 0;
  };

  struct Test {
    const char* name;
    absl::StatusOr<Verdict> (Examiner::*run)(Service& service);
  };
  // In the order in which they must run.
  static std::span<const Test> Tests();

  explicit Examiner(Options options) : options_(std::move(options)) {}

  absl::StatusOr<Verdict> Run(const Test& test);

 private:
  // The chosen observations at one point. A refused one holds no value.
  using Snapshot = std::vector<Event>;

  absl::StatusOr<Verdict> Handshake(Service& service);
  absl::StatusOr<Verdict> Spaces(Service& service);
  absl::StatusOr<Verdict> Observations(Service& service);
  absl::StatusOr<Verdict> Determinism(Service& service);
  absl::StatusOr<Verdict> Fork(Service& service);
  absl::StatusOr<Verdict> UnknownSessions(Service& service);
  absl::StatusOr<Verdict> Shutdown(Service& service);

  absl::StatusOr<compiler_gym::StartSessionReply> Open(Service& service) const;
  absl::StatusOr<Snapshot> Observe(Service& service, int64_t session) const;
  // Takes the recorded actions from `begin` to `end`, and compares each point with the record.
  // Returns the first difference, or "".
  absl::StatusOr<std::string> Follow(Service& service, int64_t session, size_t begin,
                                     size_t end) const;

  Options options_;
  int action_space_ = 0;
  std::vector<int> observations_;
  // The episode that Observations() has played. There is a snapshot before each action and after
  // the last.
  std::vector<Event> actions_;
  std::vector<Snapshot> snapshots_;
  bool repeatable_ = false;
};

}  // namespace spotter::cli
