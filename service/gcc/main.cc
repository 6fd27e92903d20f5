// The service behind gcc-v0. docs/gcc.md describes it.

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>
#include <memory>

#include <gflags/gflags.h>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "service/compiler/events.h"
#include "service/gcc/options.h"
#include "service/gcc/program.h"
#include "service/runtime/session.h"

DEFINE_string(compiler, "",
              "The GCC to use: a name, a path or a version. Default: $SPOTTER_GCC, or gcc.");

namespace spotter::gcc {
namespace {

using compiler::kOfThisPlatform;
using compiler::TextEvent;

// Below the usual call timeout, so that a compiler which hangs costs no restart.
constexpr absl::Duration kUsualTimeout = absl::Minutes(2);

// The installed GCC, and what every session shares.
struct Gcc {
  // Ends the service if there is none.
  Gcc() {
    constexpr char kFix[] =
        "Install the package gcc, and g++ for C++, or name another with --compiler or "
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
      return compiler::Run({words, absl::Seconds(20)}).value_or(compiler::Outcome()).out;
    };
    version = ask({"--version"});
    version = absl::StrCat(version.substr(0, version.find('\n')), ", at ", path);
    options = ParseOptions(ask({"--help=optimize", "-Q"}));
    if (options.empty())
      compiler::ExitMissingDependency(
          "program", absl::StrCat("GCC (", path, " lists no optimisation options)"), kFix);
    for (Option& parameter : ParseOptions(ask({"--help=param", "-Q"})))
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
  std::vector<std::string> names;
  names.reserve(moves.size());
  for (const Move& move : moves) names.push_back(move.name);
  return NamedActions(name, names);
}

// As JSON: how many indented lines start with each word.
std::string CountInstructions(std::string_view assembly) {
  const auto in_word = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
  };
  std::map<std::string_view, int> counts;
  for (std::string_view line : absl::StrSplit(assembly, '\n')) {
    if (!absl::ConsumePrefix(&line, "\t")) continue;
    const std::string_view word(line.begin(), std::ranges::find_if_not(line, in_word));
    if (!word.empty()) ++counts[word];
  }
  return absl::StrCat("{",
                      absl::StrJoin(counts, ", ",
                                    [](std::string* out, const auto& count) {
                                      absl::StrAppend(out, "\"", count.first, "\": ", count.second);
                                    }),
                      "}");
}

class GccSession final : public Session {
 public:
  explicit GccSession(Gcc& gcc) : gcc_(gcc), choices_(gcc.options.size(), -1) {}

  std::vector<ActionSpace> ActionSpaces() const override {
    return {SpaceOf("default", gcc_.moves), SpaceOf("safe", gcc_.safe_moves)};
  }

  std::vector<ObservationSpace> ObservationSpaces() const override {
    ObservationSpace choices =
        Int64VectorObservation("choices", static_cast<int>(choices_.size()), -1, 0);
    for (int i = 0; i < std::ssize(choices_); ++i)
      choices.mutable_space()->mutable_int64_box()->mutable_high()->set_value(
          i, gcc_.options[i].size() - 1);
    return {StringObservation("source"),
            StringObservation("rtl", kOfThisPlatform),
            StringObservation("asm", kOfThisPlatform),
            compiler::CountObservation("asm_size", -1, kOfThisPlatform),
            StringObservation("asm_hash", kOfThisPlatform),
            StringObservation("instruction_counts", kOfThisPlatform),
            compiler::BytesObservation("obj", kOfThisPlatform),
            compiler::CountObservation("obj_size", -1, kOfThisPlatform),
            StringObservation("obj_hash", kOfThisPlatform),
            choices,
            StringObservation("command_line", kOfThisPlatform),
            compiler::CountObservation("code_size", 0, kOfThisPlatform),
            StringObservation("validation", compiler::kOfThisRun)};
  }

  std::string CompilerVersion() const override { return TextEvent(gcc_.version).string_value(); }

  absl::Status Start(const SessionStart& start) override {
    moves_ = start.action_space.name() == "safe" ? &gcc_.safe_moves : &gcc_.moves;
    const auto create =
        [&](compiler::Source source) -> absl::StatusOr<std::shared_ptr<GccBenchmark>> {
      if (source.language() == compiler::Source::Language::kIr)
        return absl::InvalidArgumentError(source.name() + " is LLVM IR, which only llvm-v0 takes");
      return std::make_shared<GccBenchmark>(gcc_.path, std::move(source));
    };
    ASSIGN_OR_RETURN(program_, gcc_.programs.Get(start.benchmark, start.working_dir, create));
    return absl::OkStatus();
  }

  absl::StatusOr<ActionResult> Apply(const Event& action) override {
    const Move& move = (*moves_)[action.int64_value()];
    if (moves_ == &gcc_.safe_moves && BenchmarkSets(gcc_.options[move.option]))
      return ActionResult{.had_no_effect = true};
    const int64_t before = choices_[move.option];
    move.ApplyTo(gcc_.options, choices_);
    return ActionResult{.had_no_effect = choices_[move.option] == before};
  }

  absl::StatusOr<Event> Observe(const ObservationSpace& space) override {
    const std::string& name = space.name();
    const GccBenchmark::Recipe recipe{FlagsOf(gcc_.options, choices_), timeout_};
    if (name == "source") return TextEvent(program_->source().text());
    if (name == "choices") return Int64VectorEvent(choices_);
    if (name == "command_line") return TextEvent(program_->CommandLine(recipe));
    if (name == "validation") return TextEvent(program_->Validate(recipe));

    const GccBenchmark::Product product = name == "rtl" ? GccBenchmark::kRtl
                                          : name.starts_with("obj") || name == "code_size"
                                              ? GccBenchmark::kObject
                                              : GccBenchmark::kAssembly;
    ASSIGN_OR_RETURN(std::string bytes, program_->Make(product, recipe));
    if (name == "code_size") {
      ASSIGN_OR_RETURN(const compiler::ObjectSizes sizes, compiler::MeasureObject(bytes));
      return Int64Event(sizes.code);
    }
    if (name.ends_with("_size")) return Int64Event(std::ssize(bytes));
    if (name.ends_with("_hash")) return StringEvent(compiler::Md5(bytes));
    if (name == "instruction_counts") return StringEvent(CountInstructions(bytes));
    return name == "obj" ? compiler::BytesEvent(std::move(bytes)) : TextEvent(std::move(bytes));
  }

  std::optional<std::string> StateDigest() const override {
    std::string digest = program_->source().key();
    return digest.append(reinterpret_cast<const char*>(choices_.data()),
                         choices_.size() * sizeof(int64_t));
  }

  absl::StatusOr<std::unique_ptr<Session>> Fork() const override {
    return std::make_unique<GccSession>(*this);
  }

  absl::StatusOr<std::optional<std::string>> HandleParameter(const std::string& key,
                                                             const std::string& value) override {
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
  // Its level is only what it is usually built with, and is there to be beaten.
  bool BenchmarkSets(const Option& option) const {
    const std::vector<std::string>& own = program_->source().flags().compile;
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
  std::shared_ptr<GccBenchmark> program_;
  Choices choices_;
  absl::Duration timeout_ = kUsualTimeout;
};

}  // namespace
}  // namespace spotter::gcc

int main(int argc, char** argv) {
  return spotter::ServiceMain(argc, argv, [] {
    // Only now have the flags been read.
    static spotter::gcc::Gcc gcc;
    return std::make_unique<spotter::gcc::GccSession>(gcc);
  });
}
