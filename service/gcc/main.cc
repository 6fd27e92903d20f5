// The service behind gcc-v0. docs/gcc.md describes it.

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <iterator>
#include <map>
#include <memory>

#include <gflags/gflags.h>
#include <re2/re2.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "proto/extras.h"
#include "proto/stock_tools.h"
#include "service/compiler/events.h"
#include "service/gcc/options.h"
#include "service/gcc/program.h"
#include "service/runtime/observation_table.h"

DEFINE_string(compiler, "",
              "The GCC to use: a name, a path or a version. Default: $SPOTTER_GCC, or gcc.");

namespace spotter::gcc {
namespace {

using compiler::kOfThisPlatform;
using compiler::kOfThisRun;
using compiler::TextEvent;

// This is below the usual call timeout, so that a compiler which hangs costs no restart.
constexpr absl::Duration kUsualTimeout = absl::Minutes(2);

// The installed GCC, and what every session shares.
struct Gcc {
  // Exits the service if no GCC is found.
  Gcc() {
    constexpr char kFix[] =
        "Install the package gcc, and g++ for C++, or name another with the compiler option or "
        "$SPOTTER_GCC.";
    const char* variable = getenv("SPOTTER_GCC");
    std::string name = !FLAGS_compiler.empty() ? FLAGS_compiler
                       : variable && *variable ? variable
                                               : "gcc";
    if (int major = 0; absl::SimpleAtoi(name, &major)) name = "gcc-" + name;
    path = compiler::FindProgram(name).value_or("");
    if (path.empty()) compiler::ExitMissingDependency("program", name, kFix);

    const auto ask = [&](std::vector<std::string> words) {
      words.insert(words.begin(), path);
      const absl::StatusOr<compiler::Outcome> outcome = compiler::Run({words, absl::Seconds(20)});
      // A list that was cut short would silently give the service fewer actions.
      if (compiler::IsHostFault(outcome.status())) compiler::ExitWithError(outcome.status());
      return outcome.value_or(compiler::Outcome()).out;
    };
    version = ask({"--version"});
    version = absl::StrCat(version.substr(0, version.find('\n')), ", at ", path);
    // Without -fsyntax-only, GCC makes temporary files, which a kill would leave behind.
    options = ParseOptions(ask({"--help=optimize", "-Q", "-fsyntax-only"}));
    if (options.empty())
      compiler::ExitMissingDependency(
          "program", absl::StrCat("GCC (", path, " lists no optimisation options)"), kFix);
    for (Option& parameter : ParseOptions(ask({"--help=param", "-Q", "-fsyntax-only"})))
      options.push_back(std::move(parameter));
    moves = ListMoves(options);
    // A search that only adds has no use for a step back.
    std::ranges::copy_if(moves, std::back_inserter(safe_moves),
                         [](const Move& move) { return move.safe && move.amount >= 0; });
  }

  std::string path;
  std::string version;
  std::vector<Option> options;
  std::vector<Move> moves;
  std::vector<Move> safe_moves;
  compiler::PreparedCache<GccBenchmark> programs;
};

ActionSpace SpaceOf(std::string_view name, const std::vector<Move>& moves) {
  std::vector<std::string> names(moves.size());
  std::ranges::transform(moves, names.begin(), &Move::name);
  return NamedActions(name, names);
}

// Returns the space of every move, but with a placeholder for each that breaks programs.
ActionSpace TestedSpaceOf(const std::vector<Move>& moves) {
  ActionSpace space = SpaceOf("tested", moves);
  for (int i = 0; i < std::ssize(moves); ++i) {
    if (!moves[i].breaks_programs) continue;
    space.mutable_space()->mutable_named_discrete()->set_name(
        i, compiler::PlaceholderFor(moves[i].name));
    internal::AddUnlistedAction(space, moves[i].name);
  }
  return space;
}

ObservationSpace ChoicesObservation(const std::vector<Option>& options) {
  ObservationSpace space =
      Int64VectorObservation("choices", static_cast<int>(options.size()), -1, 0);
  for (int i = 0; i < std::ssize(options); ++i)
    space.mutable_space()->mutable_int64_box()->mutable_high()->set_value(i, options[i].size() - 1);
  return space;
}

// Returns JSON that says how many indented lines start with each word.
Event CountInstructions(std::string_view assembly) {
  static const LazyRE2 first_word = {R"(^\t([\w.-]+))", RE2::Latin1};
  std::map<std::string_view, int> counts;
  for (const std::string_view line : absl::StrSplit(assembly, '\n')) {
    if (std::string_view word; RE2::PartialMatch(line, *first_word, &word)) ++counts[word];
  }
  std::string members;
  for (const auto& [word, count] : counts)
    absl::StrAppend(&members, members.empty() ? "" : ", ", "\"", word, "\": ", count);
  return StringEvent("{" + members + "}");
}

class GccSession final : public TabledSession<GccSession> {
 public:
  explicit GccSession(Gcc& gcc) : gcc_(gcc), choices_(gcc.options.size(), -1) {}

  std::vector<ActionSpace> ActionSpaces() const override {
    return {SpaceOf("default", gcc_.moves), SpaceOf("safe", gcc_.safe_moves),
            TestedSpaceOf(gcc_.moves)};
  }

  const Table& Observations() const {
    using enum GccBenchmark::Product;
    // Makes an observation that is a function of one of the compiler's products.
    const auto of = [](GccBenchmark::Product product, auto convert) {
      return [=](GccSession& self) -> absl::StatusOr<Event> {
        ASSIGN_OR_RETURN(std::string bytes, self.program_->Make(product, self.recipe()));
        return convert(std::move(bytes));
      };
    };
    const auto size = [](const std::string& bytes) { return Int64Event(std::ssize(bytes)); };
    const auto hash = [](const std::string& bytes) { return StringEvent(compiler::Md5(bytes)); };
    static const auto& table = *new Table{
        {StringObservation("source"),
         [](auto& self) { return TextEvent(self.program_->sources().Text()); }},
        {StringObservation("rtl", kOfThisPlatform), of(kRtl, TextEvent)},
        {StringObservation("asm", kOfThisPlatform), of(kAssembly, TextEvent)},
        {compiler::CountObservation("asm_size", -1, kOfThisPlatform), of(kAssembly, size)},
        {StringObservation("asm_hash", kOfThisPlatform), of(kAssembly, hash)},
        {StringObservation("instruction_counts", kOfThisPlatform),
         of(kAssembly, CountInstructions)},
        {compiler::BytesObservation("obj", kOfThisPlatform), of(kObject, compiler::BytesEvent)},
        {compiler::CountObservation("obj_size", -1, kOfThisPlatform), of(kObject, size)},
        {StringObservation("obj_hash", kOfThisPlatform), of(kObject, hash)},
        {ChoicesObservation(gcc_.options),
         [](auto& self) { return Int64VectorEvent(self.choices_); }},
        {StringObservation("command_line", kOfThisPlatform),
         [](auto& self) { return TextEvent(self.program_->CommandLine(self.recipe())); }},
        {compiler::CountObservation("code_size", 0, kOfThisPlatform),
         of(kObject, compiler::CodeSizeEvent)},
        {StringObservation("validation", kOfThisRun),
         [](auto& self) {
           return compiler::VerdictEvent(self.harness().validator().Validate(self.build()));
         }},
        {compiler::RunTimesObservation(),
         [](auto& self) {
           return compiler::RunTimesEvent(self.harness().TimeRuns(self.build(), 0, 1));
         }},
        {DoubleObservation("RuntimeSeconds", kOfThisRun),
         [](auto& self) {
           return compiler::SecondsEvent(self.harness().UpdateTiming(self.build(), self.timing_));
         }},
        {DoubleObservation("RuntimeNoise", kOfThisRun),
         [](auto& self) { return compiler::NoiseEvent(self.timing_); }}};
    return table;
  }

  std::string CompilerVersion() const override { return TextEvent(gcc_.version).string_value(); }

  absl::Status Start(const SessionStart& start) override {
    moves_ = start.action_space.name() == "safe" ? &gcc_.safe_moves : &gcc_.moves;
    withholds_ = start.action_space.name() == "tested";
    const auto create = std::bind_front(GccBenchmark::Create, gcc_.path);
    ASSIGN_OR_RETURN(program_, gcc_.programs.Get(start.benchmark, start.working_dir, create));
    return absl::OkStatus();
  }

  absl::StatusOr<ActionResult> Apply(const Event& action) override {
    const bool by_name = action.has_string_value();
    const Move& move = by_name ? *std::ranges::find(*moves_, action.string_value(), &Move::name)
                               : (*moves_)[action.int64_value()];
    if (withholds_ && move.breaks_programs && !by_name) return ActionResult{.had_no_effect = true};
    if (moves_ == &gcc_.safe_moves && BenchmarkSets(gcc_.options[move.option]))
      return ActionResult{.had_no_effect = true};
    const int64_t before = choices_[move.option];
    move.ApplyTo(gcc_.options, choices_);
    return ActionResult{.had_no_effect = choices_[move.option] == before};
  }

  std::optional<std::string> StateDigest() const override {
    std::string digest = program_->sources().Key();
    return digest.append(reinterpret_cast<const char*>(choices_.data()),
                         choices_.size() * sizeof(int64_t));
  }

  absl::StatusOr<std::unique_ptr<Session>> Fork() const override {
    return std::make_unique<GccSession>(*this);
  }

  absl::StatusOr<std::optional<std::string>> HandleParameter(const std::string& key,
                                                             const std::string& value) override {
    if (key == internal::kCompilerParameter)
      return internal::EncodeWords(program_->CompilerAndFlags(recipe()));
    if (key == "choices") {
      RETURN_IF_ERROR(SetChoices(value));
    } else if (key == "timeout") {
      int seconds = 0;
      if (!value.empty() && (!absl::SimpleAtoi(value, &seconds) || seconds < 1))
        return absl::InvalidArgumentError(
            "timeout takes whole seconds from 1, or nothing, and not " + value);
      timeout_ = value.empty() ? kUsualTimeout : absl::Seconds(seconds);
    } else {
      return std::nullopt;
    }
    return "";
  }

 private:
  GccBenchmark::Recipe recipe() const { return {FlagsOf(gcc_.options, choices_), timeout_}; }
  compiler::ObjectMaker build() const { return program_->ObjectMakerFor(recipe()); }
  compiler::Harness& harness() const { return program_->harness(); }

  // The benchmark's own flags must stay, except its -O level, which is there to be beaten.
  bool BenchmarkSets(const Option& option) const {
    const std::vector<std::string>& own = program_->sources().flags().compile;
    return option.name != "-O" && std::ranges::find_first_of(own, option.flags) != own.end();
  }

  absl::Status SetChoices(std::string_view list) {
    const std::vector<std::string_view> items = absl::StrSplit(list, ',');
    if (items.size() != choices_.size()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "choices takes ", choices_.size(), " numbers with this GCC, and not ", items.size()));
    }
    Choices choices(items.size());
    for (size_t i = 0; i < items.size(); ++i) {
      const Option& option = gcc_.options[i];
      if (absl::SimpleAtoi(items[i], &choices[i]) && choices[i] >= -1 && choices[i] < option.size())
        continue;
      return absl::InvalidArgumentError(absl::StrCat("the choice for ", option.name,
                                                     " must be from -1 to ", option.size() - 1,
                                                     ", and not ", items[i]));
    }
    choices_ = std::move(choices);
    return absl::OkStatus();
  }

  Gcc& gcc_;
  const std::vector<Move>* moves_ = nullptr;
  // Whether the moves that break programs are taken only by name.
  bool withholds_ = false;
  std::shared_ptr<GccBenchmark> program_;
  std::optional<compiler::Timing> timing_;
  Choices choices_;
  absl::Duration timeout_ = kUsualTimeout;
};

}  // namespace
}  // namespace spotter::gcc

int main(int argc, char** argv) {
  return spotter::ServiceMain(argc, argv, [] {
    // Gcc is built here because it needs the flags, which ServiceMain() parses.
    static spotter::gcc::Gcc gcc;
    return std::make_unique<spotter::gcc::GccSession>(gcc);
  });
}
