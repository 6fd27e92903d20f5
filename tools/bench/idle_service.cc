// A service that does nothing, or burns a millisecond of CPU time.

#include <ctime>

#include "service/runtime/session.h"

namespace spotter::bench {
namespace {

int64_t CpuNanoseconds() {
  timespec now = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

class IdleSession final : public Session {
 public:
  std::vector<ActionSpace> ActionSpaces() const override {
    return {NamedActions("default", {"nothing", "burn"})};
  }
  std::vector<ObservationSpace> ObservationSpaces() const override {
    return {Int64Observation("steps")};
  }
  absl::Status Start(const SessionStart&) override { return absl::OkStatus(); }

  absl::StatusOr<ActionResult> Apply(const Event& action) override {
    ++steps_;
    if (action.int64_value() == 1) {
      for (const int64_t end = CpuNanoseconds() + 1'000'000; CpuNanoseconds() < end;) continue;
    }
    return ActionResult();
  }

  absl::StatusOr<Event> Observe(const ObservationSpace&) override { return Int64Event(steps_); }
  std::optional<std::string> StateDigest() const override { return std::to_string(steps_); }

 private:
  int64_t steps_ = 0;
};

}  // namespace
}  // namespace spotter::bench

int main(int argc, char** argv) {
  return spotter::ServiceMain<spotter::bench::IdleSession>(argc, argv);
}
