// This program was written against release 3f03463. Never edit it to fit a later release: if it
// stops compiling or working, that release has broken its users' programs too.
//
// It is a service that overrides every virtual method of Session. Its state is one number, which
// starts at 1 plus the size of the benchmark's program. host.cc drives it.

#include <spotter/session.h>

#include <cstdlib>

namespace {

class Counter : public spotter::Session {
 public:
  std::vector<spotter::ActionSpace> ActionSpaces() const override {
    return {spotter::NamedActions("default", {"add", "double", "exit", "noop", "widen", "end"}),
            spotter::NamedActions("short", {"add"})};
  }

  std::vector<spotter::ObservationSpace> ObservationSpaces() const override {
    const spotter::ObservationTraits timing{.deterministic = false, .platform_dependent = true};
    return {spotter::Int64Observation("value"), spotter::DoubleObservation("half", timing),
            spotter::StringObservation("start", {}),
            spotter::Int64VectorObservation("calls", 2, 0, 100, {.deterministic = false})};
  }

  std::string CompilerVersion() const override { return "counter 1"; }

  absl::Status Start(const spotter::SessionStart& start) override {
    const spotter::Benchmark& benchmark = start.benchmark;
    if (start.working_dir.empty()) return absl::InternalError("there is no working directory");
    value_ = 1 + std::ssize(benchmark.program().contents());
    start_ = start.action_space.name() + (start.on_cuda ? " cuda " : " cpu ") + benchmark.uri();
    return absl::OkStatus();
  }

  absl::StatusOr<spotter::ActionResult> Apply(const spotter::Event& action) override {
    ++applied_;
    const int64_t index = action.int64_value();
    if (index == 0) value_ += increment_;
    if (index == 1) value_ *= 2;
    if (index == 2) std::_Exit(static_cast<int>(value_));
    spotter::ActionResult result{
        .end_of_session = index == 5, .had_no_effect = index == 3, .new_action_space = {}};
    if (index == 4) result.new_action_space = spotter::NamedActions("default", {"add", "twice"});
    return result;
  }

  absl::StatusOr<spotter::ActionResult> ApplyAfterEffect(const spotter::Event& action) override {
    ++applied_after_effect_;
    return Session::ApplyAfterEffect(action);
  }

  absl::StatusOr<spotter::Event> Observe(const spotter::ObservationSpace& space) override {
    if (space.name() == "value") return spotter::Int64Event(value_);
    if (space.name() == "half") return spotter::DoubleEvent(static_cast<double>(value_) / 2);
    if (space.name() == "start") return spotter::StringEvent(start_);
    return spotter::Int64VectorEvent({applied_, applied_after_effect_});
  }

  absl::StatusOr<std::unique_ptr<Session>> Fork() const override {
    return std::make_unique<Counter>(*this);
  }

  std::optional<std::string> StateDigest() const override { return std::to_string(value_); }

  absl::StatusOr<std::optional<std::string>> HandleParameter(const std::string& key,
                                                             const std::string& value) override {
    if (key != "increment") return std::nullopt;
    increment_ = std::stoi(value);
    return "by " + value;
  }

 private:
  std::string start_;
  int64_t value_ = 1;
  int64_t increment_ = 1;
  int64_t applied_ = 0;
  int64_t applied_after_effect_ = 0;
};

}  // namespace

// host.cc starts the service both ways.
int main(int argc, char** argv) {
  if (std::getenv("USE_FACTORY") == nullptr) return spotter::ServiceMain<Counter>(argc, argv);
  const spotter::SessionFactory factory = [] { return std::make_unique<Counter>(); };
  return spotter::ServiceMain(argc, argv, factory);
}
