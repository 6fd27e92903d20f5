#include "service/llvm/program.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "proto/status_marks.h"
#include "service/compiler/events.h"
#include "service/llvm/features.h"
#include "service/llvm/passes.h"

namespace spotter::llvm {
namespace {

using compiler::Executable;
using compiler::Source;

constexpr absl::Duration kClangTimeout = absl::Minutes(4);

// Returns clang's command line that compiles `arguments` to unoptimised bitcode. It uses -Oz with
// the passes disabled, because -O0 would mark every function as not to be optimised.
std::vector<std::string> ClangCommand(std::vector<std::string> arguments,
                                      const std::string& output) {
  arguments.insert(arguments.begin(), Installed().clang);
  arguments.insert(arguments.end(), {"-w", "-Oz", "-Xclang", "-disable-llvm-passes", "-emit-llvm",
                                     "-c", "-o", output});
  return arguments;
}

absl::Status NeedClang() {
  if (!Installed().clang.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "LLVM ", Installed().major, " has no clang: install the package clang-", Installed().major));
}

// Adds a hint to the parser's complaint. IR that one LLVM refuses is often only of another version,
// so each of the others that is installed is given the file.
absl::Status SuggestAnotherLlvm(const absl::Status& complaint, const Source& source) {
  ASSIGN_OR_RETURN(const compiler::Scratch scratch, compiler::Scratch::Create(source.directory()));
  ASSIGN_OR_RETURN(const compiler::Path input, scratch.Write("input", source.text()));
  std::string hint = absl::StrCat(
      "If an LLVM newer than ", Installed().major, " wrote this file, install that version. ",
      "If an older one wrote it as text, convert it to bitcode with that version's llvm-as, "
      "because LLVM reads old bitcode but not old text.");
  for (const auto& [major, opt] : OtherOpts()) {
    const auto outcome =
        compiler::Run({{opt, "-disable-output", input}, kClangTimeout, scratch.path()});
    if (!outcome.ok() || !outcome->succeeded()) continue;
    hint = absl::StrCat("LLVM ", Installed().major, " cannot read this file, but LLVM ", major,
                        " can. Choose it with --compiler ", major, ", compiler=\"", major,
                        "\" or SPOTTER_LLVM=", major, ".");
  }
  return absl::InvalidArgumentError(
      absl::StrCat(absl::StripTrailingAsciiWhitespace(complaint.message()), kHintMark, hint));
}

}  // namespace

absl::StatusOr<std::shared_ptr<LlvmBenchmark>> LlvmBenchmark::Create(Source source) {
  std::shared_ptr<LlvmBenchmark> program(new LlvmBenchmark(std::move(source)));
  RETURN_IF_ERROR(program->Translate());
  ASSIGN_OR_RETURN(const std::unique_ptr<Module> module, program->NewModule());
  RETURN_IF_ERROR(module->Verify());
  return program;
}

absl::Status LlvmBenchmark::Translate() {
  if (source_.language() == compiler::Language::kIr) {
    input_ = source_.text();
    if (input_.starts_with("BC\xc0\xde")) return absl::OkStatus();
    // Convert textual IR to bitcode, which can be parsed with its value names discarded.
    ASSIGN_OR_RETURN(const std::unique_ptr<Module> module, NewModule());
    RETURN_IF_ERROR(module->Verify());
    input_ = module->Bitcode();
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(NeedClang());
  ASSIGN_OR_RETURN(const compiler::Scratch scratch, compiler::Scratch::Create(source_.directory()));
  compiler::Command clang{.timeout = kClangTimeout, .scratch = scratch.path()};
  if (const std::optional<std::string> deleted = compiler::DeletedDirectory())
    clang.words.push_back("-fdebug-compilation-dir=" + *deleted);
  source_.AddTo(clang);
  clang.words = ClangCommand(std::move(clang.words), scratch.path() / "input.bc");
  clang.words.insert(clang.words.end(), {"-MD", "-MT", "input", "-MF", scratch.path() / "input.d"});
  ASSIGN_OR_RETURN(const compiler::Outcome outcome, compiler::Run(clang));
  RETURN_IF_ERROR(source_.CheckOutcome("clang", outcome));
  if (const auto rule = scratch.Read("input.d"); rule.ok())
    RETURN_IF_ERROR(source_.WatchHeaders(*rule));
  ASSIGN_OR_RETURN(input_, scratch.Read("input.bc"));
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Module>> LlvmBenchmark::NewModule() const {
  absl::StatusOr<std::unique_ptr<Module>> module = Module::Parse(input_, source_.name());
  const bool is_ir = source_.language() == compiler::Language::kIr;
  if (!module.ok()) return is_ir ? SuggestAnotherLlvm(module.status(), source_) : module.status();
  if (!is_ir) (*module)->SetSourceName(source_.name());
  return module;
}

absl::StatusOr<int64_t> LlvmBenchmark::Baseline(Level level, Cost cost) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = baselines_.find({level, cost}); found != baselines_.end())
    return found->second;
  ASSIGN_OR_RETURN(const std::unique_ptr<Module> module, NewModule());
  if (level == kO3 && source_.language() != compiler::Language::kIr) module->RemoveSizeAttributes();
  if (level != kO0) RETURN_IF_ERROR(module->Run(level == kO3 ? "default<O3>" : "default<Oz>"));
  ASSIGN_OR_RETURN(const int64_t value, CostOf(*module, cost));
  return baselines_[{level, cost}] = value;
}

absl::StatusOr<int64_t> LlvmBenchmark::CostOf(Module& module, Cost cost) {
  if (cost == kInstructions) return InstCount(module.get()).front();
  ASSIGN_OR_RETURN(const std::string object, module.Compile(Module::kAsClangO0));
  ASSIGN_OR_RETURN(const compiler::ObjectSizes sizes, compiler::MeasureObject(object));
  return sizes.read_only;
}

absl::StatusOr<Executable> LlvmBenchmark::Link(Module& module) {
  RETURN_IF_ERROR(NeedClang());
  ASSIGN_OR_RETURN(const std::string object, module.Compile(Module::kAsLlc));
  return linker_.Link(object);
}

absl::StatusOr<Executable> LlvmBenchmark::LinkUnoptimised() {
  ASSIGN_OR_RETURN(const std::unique_ptr<Module> module, NewModule());
  return Link(*module);
}

absl::StatusOr<std::string> LlvmBenchmark::WhyNotRunnable() {
  return validator_.WhyNotRunnable([&] { return LinkUnoptimised(); });
}

absl::StatusOr<Verdict> LlvmBenchmark::Validate(Module& module) {
  if (const absl::Status valid = module.Verify(); !valid.ok())
    return Verdict{Verdict::kFail, std::string(valid.message())};
  ASSIGN_OR_RETURN(Verdict verdict, validator_.Validate([&] { return LinkUnoptimised(); },
                                                        [&] { return Link(module); }));
  if (verdict.result == Verdict::kSkip) verdict.detail.insert(0, "the module is valid, but ");
  return verdict;
}

std::string LlvmBenchmark::CommandLine(const std::vector<std::string>& pipelines) const {
  const auto optimise = [&](const std::string& input) {
    return internal::ShellJoin({Installed().opt, "-discard-value-names",
                                "-passes=" + JoinPipelines(pipelines), input, "-o", "output.bc"});
  };
  if (source_.text().starts_with("BC\xc0\xde")) return optimise(source_.name());
  std::vector<std::string> translate = {Installed().opt, "-preserve-bc-uselistorder=false",
                                        source_.name(), "-o", "input.bc"};
  if (source_.language() != compiler::Language::kIr)
    translate = ClangCommand(source_.Arguments(), "input.bc");
  return internal::ShellJoin(translate) + " && " + optimise("input.bc");
}

}  // namespace spotter::llvm
