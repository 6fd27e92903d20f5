#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tasks/check/check.h"

namespace spotter::tasks {

// The tests behind `spotter check`. Each gets a service of its own, so that one fault does not
// hide the next. If a test returns an error, the service has failed it.
class Examiner {
 public:
  struct Test {
    const char* name;
    absl::StatusOr<Verdict> (Examiner::*run)(Service& service);
  };
  // Returns the tests in the order in which they must run.
  static std::span<const Test> Tests();

  // `spec`, `options` and `service` must outlive this object.
  Examiner(const EnvironmentSpec& spec, const CheckOptions& options, const ServiceOptions& service,
           EpisodeOptions episodes)
      : spec_(spec), options_(options), service_options_(service), episodes_(std::move(episodes)) {}

  absl::StatusOr<Verdict> Run(const Test& test);

 private:
  // The chosen observations at one point. A refused one holds no value.
  using Reading = std::vector<Event>;

  absl::StatusOr<Verdict> Handshake(Service& service);
  absl::StatusOr<Verdict> Spaces(Service& service);
  absl::StatusOr<Verdict> Observations(Service& service);
  absl::StatusOr<Verdict> Determinism(Service& service);
  absl::StatusOr<Verdict> Fork(Service& service);
  absl::StatusOr<Verdict> UnknownSessions(Service& service);
  absl::StatusOr<Verdict> Shutdown(Service& service);

  absl::StatusOr<compiler_gym::StartSessionReply> Open(Service& service) const;
  absl::StatusOr<Reading> Observe(Service& service, int64_t session) const;
  // Takes the recorded actions from `begin` to `end`, and compares each point with the record.
  // Returns the first difference, or "".
  absl::StatusOr<std::string> Follow(Service& service, int64_t session, size_t begin,
                                     size_t end) const;

  const EnvironmentSpec& spec_;
  const CheckOptions& options_;
  const ServiceOptions& service_options_;
  EpisodeOptions episodes_;
  int action_space_ = 0;
  std::vector<int> observations_;
  // The episode that Observations() has played. There is a reading before each action and after
  // the last.
  std::vector<Event> actions_;
  std::vector<Reading> readings_;
  bool repeatable_ = false;
};

}  // namespace spotter::tasks
