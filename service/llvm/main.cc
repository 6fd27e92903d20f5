// The service behind llvm-v0. docs/llvm.md describes it.

#include <algorithm>
#include <functional>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "service/compiler/events.h"
#include "service/llvm/features.h"
#include "service/llvm/passes.h"
#include "service/llvm/program.h"
#include "service/runtime/session.h"

namespace spotter::llvm {
namespace {

using compiler::CountObservation;
using compiler::kOfThisPlatform;
using compiler::kOfThisRun;
using compiler::TextEvent;

constexpr int kMaxRuns = 10'000;

ObservationSpace RuntimeObservation() {
  ObservationSpace space = DoubleObservation("Runtime", kOfThisRun);
  compiler_gym::DoubleSequenceSpace& times = *space.mutable_space()->mutable_double_sequence();
  times.mutable_length_range()->set_min(0);
  times.mutable_scalar_range()->set_min(0);
  space.mutable_default_observation()->mutable_double_tensor()->add_shape(0);
  return space;
}

class LlvmSession final : public Session {
 public:
  explicit LlvmSession(compiler::PreparedCache<LlvmBenchmark>& programs) : programs_(programs) {}

  std::vector<ActionSpace> ActionSpaces() const override {
    std::vector<ActionSpace> spaces;
    for (const PassList& list : PassLists()) {
      std::vector<std::string> names(list.passes.size());
      std::ranges::transform(list.passes, names.begin(), &Pass::name);
      spaces.push_back(NamedActions(list.name, names));
    }
    return spaces;
  }

  std::vector<ObservationSpace> ObservationSpaces() const override {
    return {StringObservation("Ir"),
            StringObservation("IrSha1"),
            compiler::BytesObservation("Bitcode"),
            Int64VectorObservation("InstCount", kInstCountSize, 0, INT64_MAX),
            Int64VectorObservation("Autophase", kAutophaseSize, 0, INT64_MAX),
            CountObservation("IrInstructionCount", 0),
            CountObservation("IrInstructionCountO0", 0),
            CountObservation("IrInstructionCountO3", 0),
            CountObservation("IrInstructionCountOz", 0),
            CountObservation("ObjectTextSizeBytes", 0, kOfThisPlatform),
            CountObservation("ObjectTextSizeO0", 0, kOfThisPlatform),
            CountObservation("ObjectTextSizeO3", 0, kOfThisPlatform),
            CountObservation("ObjectTextSizeOz", 0, kOfThisPlatform),
            compiler::BooleanObservation("IsBuildable", kOfThisPlatform),
            compiler::BooleanObservation("IsRunnable", kOfThisRun),
            RuntimeObservation(),
            StringObservation("source"),
            StringObservation("command_line", kOfThisPlatform),
            CountObservation("code_size", 0, kOfThisPlatform),
            StringObservation("validation", kOfThisRun)};
  }

  std::string CompilerVersion() const override {
    return TextEvent(Installed().description).string_value();
  }

  absl::Status Start(const SessionStart& start) override {
    state_.passes =
        &std::ranges::find(PassLists(), start.action_space.name(), &PassList::name)->passes;
    ASSIGN_OR_RETURN(state_.program,
                     programs_.Get(start.benchmark, start.working_dir, LlvmBenchmark::Create));
    ASSIGN_OR_RETURN(module_, state_.program->NewModule());
    return absl::OkStatus();
  }

  absl::StatusOr<ActionResult> Apply(const Event& action) override {
    ASSIGN_OR_RETURN(const bool changed,
                     module_->RunAndCompare(Next((*state_.passes)[action.int64_value()].pipeline)));
    return ActionResult{.had_no_effect = !changed};
  }

  absl::StatusOr<ActionResult> ApplyAfterEffect(const Event& action) override {
    RETURN_IF_ERROR(module_->Run(Next((*state_.passes)[action.int64_value()].pipeline)));
    return ActionResult();
  }

  absl::StatusOr<Event> Observe(const ObservationSpace& space) override {
    const std::string& name = space.name();
    LlvmBenchmark& program = *state_.program;
    if (name == "Autophase") return Int64VectorEvent(Autophase(module_->get()));
    if (name == "InstCount") return Int64VectorEvent(InstCount(module_->get()));
    if (name == "Ir") return TextEvent(module_->Text());
    if (name == "IrSha1") return StringEvent(compiler::Sha1(module_->Text()));
    if (name == "Bitcode") return compiler::BytesEvent(module_->Bitcode());
    if (name == "IsBuildable") return compiler::BooleanEvent(program.Link(*module_).ok());
    if (name == "IsRunnable") return compiler::BooleanEvent(program.WhyNotRunnable().empty());
    if (name == "Runtime") return Time();
    if (name == "source") return TextEvent(program.source().text());
    if (name == "command_line") return TextEvent(program.CommandLine(state_.history));
    if (name == "validation") return TextEvent(program.Validate(*module_));
    ASSIGN_OR_RETURN(const int64_t size, Measure(name));
    return Int64Event(size);
  }

  std::optional<std::string> StateDigest() const override {
    return absl::StrCat(std::hash<std::string>()(module_->Bitcode()));
  }

  absl::StatusOr<std::unique_ptr<Session>> Fork() const override {
    auto fork = std::make_unique<LlvmSession>(programs_);
    fork->state_ = state_;
    ASSIGN_OR_RETURN(fork->module_, module_->Copy());
    return fork;
  }

  absl::StatusOr<std::optional<std::string>> HandleParameter(const std::string& key,
                                                             const std::string& value) override {
    if (key == "llvm.apply_baseline_optimizations") {
      if (value != "-Oz" && value != "-O3")
        return absl::InvalidArgumentError(key + " takes -Oz or -O3, and not " + value);
      ASSIGN_OR_RETURN(
          const bool changed,
          module_->RunAndCompare(Next(absl::StrCat("default<", value.substr(1), ">"))));
      return changed ? "1" : "0";
    }
    std::string_view setting = key;
    const bool set = absl::ConsumePrefix(&setting, "llvm.set_");
    if (!set && !absl::ConsumePrefix(&setting, "llvm.get_")) return std::nullopt;
    const bool warm_up = setting == "warmup_runs_count_per_runtime_observation";
    if (!warm_up && setting != "runtimes_per_observation_count") return std::nullopt;
    int& count = warm_up ? state_.warm_up_runs : state_.timed_runs;
    if (int asked = 0; set) {
      const int least = warm_up ? 0 : 1;
      if (!absl::SimpleAtoi(value, &asked) || asked < least || asked > kMaxRuns)
        return absl::InvalidArgumentError(absl::StrCat(key, " takes a count from ", least, " to ",
                                                       kMaxRuns, ", and not ", value));
      count = asked;
    }
    return absl::StrCat(count);
  }

 private:
  // All but the module, which a fork cannot simply copy.
  struct State {
    std::shared_ptr<LlvmBenchmark> program;
    const std::vector<Pass>* passes = nullptr;
    // Even those with no effect, which may still have reordered uses.
    std::vector<std::string> history;
    int timed_runs = 1;
    int warm_up_runs = 0;
  };

  // Notes a pipeline that is about to run.
  std::string Next(const std::string& pipeline) {
    return JoinPipelines({state_.history.emplace_back(pipeline)});
  }

  absl::StatusOr<int64_t> Measure(std::string_view name) {
    if (name == "code_size") {
      ASSIGN_OR_RETURN(const std::string object, module_->Compile(Module::kAsLlc));
      ASSIGN_OR_RETURN(const compiler::ObjectSizes sizes, compiler::MeasureObject(object));
      return sizes.code;
    }
    const LlvmBenchmark::Cost cost =
        name.starts_with("Ir") ? LlvmBenchmark::kInstructions : LlvmBenchmark::kObjectText;
    if (name.ends_with("O0")) return state_.program->Baseline(LlvmBenchmark::kO0, cost);
    if (name.ends_with("O3")) return state_.program->Baseline(LlvmBenchmark::kO3, cost);
    if (name.ends_with("Oz")) return state_.program->Baseline(LlvmBenchmark::kOz, cost);
    return LlvmBenchmark::CostOf(*module_, cost);
  }

  // Empty if the benchmark cannot run.
  absl::StatusOr<Event> Time() {
    Event event;
    compiler_gym::DoubleTensor& times = *event.mutable_double_tensor();
    if (state_.program->WhyNotRunnable().empty()) {
      ASSIGN_OR_RETURN(const compiler::Executable executable, state_.program->Link(*module_));
      for (int run = -state_.warm_up_runs; run < state_.timed_runs; ++run) {
        ASSIGN_OR_RETURN(const compiler::Outcome outcome, executable.Run());
        if (!outcome.exit_code) return absl::AbortedError("the program " + outcome.Ending());
        if (run >= 0) times.add_value(absl::ToDoubleSeconds(outcome.took));
      }
    }
    times.add_shape(times.value_size());
    return event;
  }

  compiler::PreparedCache<LlvmBenchmark>& programs_;
  State state_;
  std::unique_ptr<Module> module_;
};

}  // namespace
}  // namespace spotter::llvm

int main(int argc, char** argv) {
  spotter::compiler::PreparedCache<spotter::llvm::LlvmBenchmark> programs;
  return spotter::ServiceMain(
      argc, argv, [&] { return std::make_unique<spotter::llvm::LlvmSession>(programs); });
}
