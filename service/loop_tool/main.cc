// The service behind loop_tool-v0. docs/loop_tool.md describes it.

#include <omp.h>

#include <memory>
#include <mutex>

#include "base/status_macros.h"
#include "service/loop_tool/measure.h"
#include "service/loop_tool/problem.h"
#include "service/runtime/session.h"

namespace spotter::loop_tool {
namespace {

// Measures one schedule at a time, since two at once would slow each other. All sessions share the
// arrays of the last problem, so a fork costs no memory.
class Bench {
 public:
  absl::StatusOr<double> Measure(const Problem& problem, const Schedule& schedule) {
    const std::scoped_lock lock(mutex_);
    if (!backend_ || problem != problem_) {
      backend_ = nullptr;
      arrays_ = nullptr;
      arrays_ = std::make_unique<Arrays>(problem.elements);
      ASSIGN_OR_RETURN(backend_, problem.cuda ? NewCudaBackend(*arrays_) : NewCpuBackend(*arrays_));
      problem_ = problem;
    }
    absl::StatusOr<double> gigaflops = MeasureGigaflops(schedule, *backend_, *arrays_);
    // Idle OpenMP threads spin for milliseconds, at the cost of whoever measures next.
    omp_pause_resource_all(omp_pause_soft);
    return gigaflops;
  }

 private:
  std::mutex mutex_;
  Problem problem_;
  std::unique_ptr<Arrays> arrays_;
  std::unique_ptr<Backend> backend_;
};

class LoopToolSession final : public Session {
 public:
  explicit LoopToolSession(Bench& bench) : bench_(bench) {}

  std::vector<ActionSpace> ActionSpaces() const override {
    return {NamedActions("simple", {"toggle_mode", "up", "down", "toggle_thread"}),
            NamedActions("split", {"toggle_mode", "up", "down", "toggle_thread", "split"})};
  }

  std::vector<ObservationSpace> ObservationSpaces() const override {
    return {DoubleObservation("flops", {.deterministic = false, .platform_dependent = true}),
            StringObservation("loop_tree"),
            Int64VectorObservation("action_state", 3, 0, int64_t{1} << 36)};
  }

  absl::Status Start(const SessionStart& start) override {
    ASSIGN_OR_RETURN(problem_, ParseProblem(start.benchmark.uri(), start.on_cuda));
    schedule_ = Schedule(problem_.elements);
    return absl::OkStatus();
  }

  absl::StatusOr<ActionResult> Apply(const Event& action) override {
    schedule_.Apply(static_cast<Schedule::Action>(action.int64_value()));
    return ActionResult();
  }

  absl::StatusOr<Event> Observe(const ObservationSpace& space) override {
    if (space.name() == "loop_tree") return StringEvent(schedule_.LoopTree(problem_.cuda));
    if (space.name() == "action_state") return Int64VectorEvent(schedule_.ActionState());
    ASSIGN_OR_RETURN(const double gigaflops, bench_.Measure(problem_, schedule_));
    return DoubleEvent(gigaflops);
  }

  std::optional<std::string> StateDigest() const override { return schedule_.Digest(); }

  absl::StatusOr<std::unique_ptr<Session>> Fork() const override {
    return std::make_unique<LoopToolSession>(*this);
  }

 private:
  Bench& bench_;
  Problem problem_;
  Schedule schedule_{1};
};

}  // namespace
}  // namespace spotter::loop_tool

int main(int argc, char** argv) {
  spotter::loop_tool::Bench bench;
  return spotter::ServiceMain(
      argc, argv, [&] { return std::make_unique<spotter::loop_tool::LoopToolSession>(bench); });
}
