#pragma once

#include <functional>
#include <string>
#include <vector>

#include "service/runtime/session.h"

namespace spotter {

// A Session that declares each observation once, with the function that computes it. `Derived` has
// a method Observations(), which returns a Table that lives as long as the process.
template <typename Derived>
class TabledSession : public Session {
 public:
  struct Observation {
    ObservationSpace space;
    std::function<absl::StatusOr<Event>(Derived& session)> compute;
  };
  using Table = std::vector<Observation>;

  // The built-in services use no random numbers and nothing thread-local, and searches fork often.
  SessionTraits Traits() const override {
    return {.threads = SessionTraits::Threads::kAny, .takes_seed = false};
  }

  std::vector<ObservationSpace> ObservationSpaces() const final {
    std::vector<ObservationSpace> spaces;
    for (const Observation& each : static_cast<const Derived*>(this)->Observations())
      spaces.push_back(each.space);
    return spaces;
  }

  absl::StatusOr<Event> Observe(const ObservationSpace& space) final {
    auto& self = static_cast<Derived&>(*this);
    for (const Observation& each : self.Observations()) {
      if (each.space.name() == space.name()) return each.compute(self);
    }
    return absl::InvalidArgumentError("there is no observation " + space.name());
  }

 private:
  friend Derived;
  TabledSession() = default;
};

}  // namespace spotter
