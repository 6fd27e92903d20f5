// The service behind loop_tool-v0. docs/loop_tool.md describes it.

#include <omp.h>

#include <memory>
#include <mutex>

#include "base/status_macros.h"
#include "service/loop_tool/measure.h"
#include "service/loop_tool/problem.h"
#include "service/runtime/observation_table.h"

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

class LoopToolSession final : public TabledSession<LoopToolSession> {
 public:
  explicit LoopToolSession(Bench& bench) : bench_(bench) {}

  std::vector<ActionSpace> ActionSpaces() const override {
    return {NamedActions("simple", {"toggle_mode", "up", "down", "toggle_thread"}),
            NamedActions("split", {"toggle_mode", "up", "down", "toggle_thread", "split"})};
  }

  static const Table& Observations() {
    static const auto& table = *new Table{
        {DoubleObservation("flops", {.deterministic = false, .platform_dependent = true}),
         &LoopToolSession::Gigaflops},
        {StringObservation("loop_tree"),
         [](auto& self) { return StringEvent(self.schedule_.LoopTree(self.problem_.cuda)); }},
        {Int64VectorObservation("action_state", 3, 0, int64_t{1} << 36),
         [](auto& self) { return Int64VectorEvent(self.schedule_.ActionState()); }}};
    return table;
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

  std::optional<std::string> StateDigest() const override { return schedule_.Digest(); }

  absl::StatusOr<std::unique_ptr<Session>> Fork() const override {
    return std::make_unique<LoopToolSession>(*this);
  }

  absl::StatusOr<std::optional<std::string>> HandleParameter(const std::string& key,
                                                             const std::string&) override {
    // `spotter doctor --test-gpu` sends this parameter.
    if (key != "loop_tool.illegal_access" || !problem_.cuda) return std::nullopt;
    RETURN_IF_ERROR(MakeIllegalCudaAccess());
    return "";
  }

 private:
  absl::StatusOr<Event> Gigaflops() {
    ASSIGN_OR_RETURN(const double gigaflops, bench_.Measure(problem_, schedule_));
    return DoubleEvent(gigaflops);
  }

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
