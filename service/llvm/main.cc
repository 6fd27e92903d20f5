// The service behind llvm-v0. docs/llvm.md describes it.

#include <algorithm>
#include <functional>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "proto/stock_tools.h"
#include "service/compiler/events.h"
#include "service/llvm/features.h"
#include "service/llvm/passes.h"
#include "service/llvm/program.h"
#include "service/runtime/observation_table.h"

namespace spotter::llvm {
namespace {

using compiler::BooleanEvent;
using compiler::BooleanObservation;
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

class LlvmSession final : public TabledSession<LlvmSession> {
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

  static const Table& Observations() {
    using enum LlvmBenchmark::Cost;
    using enum LlvmBenchmark::Level;
    // With no level, the cost is that of the session's own module.
    const auto cost = [](const char* name, LlvmBenchmark::Cost kind,
                         std::optional<LlvmBenchmark::Level> level = {}) {
      return Observation{CountObservation(name, 0, {.platform_dependent = kind == kObjectText}),
                         [=](LlvmSession& self) -> absl::StatusOr<Event> {
                           ASSIGN_OR_RETURN(const int64_t size,
                                            level ? self.program().Baseline(*level, kind)
                                                  : LlvmBenchmark::CostOf(*self.module_, kind));
                           return Int64Event(size);
                         }};
    };
    static const auto& table = *new Table{
        {StringObservation("Ir"), [](auto& self) { return TextEvent(self.module_->Text()); }},
        {StringObservation("IrSha1"),
         [](auto& self) { return StringEvent(compiler::Sha1(self.module_->Text())); }},
        {compiler::BytesObservation("Bitcode"),
         [](auto& self) { return compiler::BytesEvent(self.module_->Bitcode()); }},
        {Int64VectorObservation("InstCount", kInstCountSize, 0, INT64_MAX),
         [](auto& self) { return Int64VectorEvent(InstCount(self.module_->get())); }},
        {Int64VectorObservation("Autophase", kAutophaseSize, 0, INT64_MAX),
         [](auto& self) { return Int64VectorEvent(Autophase(self.module_->get())); }},
        cost("IrInstructionCount", kInstructions),
        cost("IrInstructionCountO0", kInstructions, kO0),
        cost("IrInstructionCountO3", kInstructions, kO3),
        cost("IrInstructionCountOz", kInstructions, kOz),
        cost("ObjectTextSizeBytes", kObjectText),
        cost("ObjectTextSizeO0", kObjectText, kO0),
        cost("ObjectTextSizeO3", kObjectText, kO3),
        cost("ObjectTextSizeOz", kObjectText, kOz),
        {BooleanObservation("IsBuildable", kOfThisPlatform), &LlvmSession::IsBuildable},
        {BooleanObservation("IsRunnable", kOfThisRun), &LlvmSession::IsRunnable},
        {RuntimeObservation(), &LlvmSession::Time},
        {StringObservation("source"),
         [](auto& self) { return TextEvent(self.program().source().text()); }},
        {StringObservation("command_line", kOfThisPlatform),
         [](auto& self) { return TextEvent(self.program().CommandLine(self.state_.history)); }},
        {CountObservation("code_size", 0, kOfThisPlatform),
         [](auto& self) { return compiler::CodeSizeEvent(self.module_->Compile(Module::kAsLlc)); }},
        {StringObservation("validation", kOfThisRun), [](auto& self) {
           return compiler::VerdictEvent(self.program().Validate(*self.module_));
         }}};
    return table;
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
    if (key == internal::kOptParameter) return internal::EncodeWords({Installed().opt});
    if (key == internal::kCompilerParameter) {
      std::vector<std::string> words = program().source().FlagsWithLanguage();
      words.insert(words.begin(), Installed().clang);
      words.emplace_back("-Oz");
      return internal::EncodeWords(words);
    }
    if (size_t action = 0; key == internal::kPipelineParameter) {
      if (!absl::SimpleAtoi(value, &action) || action >= state_.passes->size())
        return absl::InvalidArgumentError("there is no action " + value);
      return (*state_.passes)[action].pipeline;
    }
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
  // What a fork copies as it is. The module needs a copy of its own.
  struct State {
    std::shared_ptr<LlvmBenchmark> program;
    const std::vector<Pass>* passes = nullptr;
    // Every pipeline that has run. One with no effect may still have reordered uses.
    std::vector<std::string> history;
    int timed_runs = 1;
    int warm_up_runs = 0;
  };

  // Adds a pipeline that is about to run to the history, and returns it in the form to run.
  std::string Next(const std::string& pipeline) {
    return JoinPipelines({state_.history.emplace_back(pipeline)});
  }

  LlvmBenchmark& program() const { return *state_.program; }

  absl::StatusOr<Event> IsBuildable() {
    absl::Status linked = program().Link(*module_).status();
    if (compiler::IsHostFault(linked)) return linked;
    return BooleanEvent(linked.ok());
  }

  absl::StatusOr<Event> IsRunnable() {
    ASSIGN_OR_RETURN(const std::string obstacle, program().WhyNotRunnable());
    return BooleanEvent(obstacle.empty());
  }

  // Returns the seconds of each timed run, or none if the benchmark cannot run.
  absl::StatusOr<Event> Time() {
    Event event;
    compiler_gym::DoubleTensor& times = *event.mutable_double_tensor();
    ASSIGN_OR_RETURN(const std::string obstacle, program().WhyNotRunnable());
    if (obstacle.empty()) {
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
