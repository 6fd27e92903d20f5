#include "service/gcc/program.h"

#include <atomic>

#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "proto/status_marks.h"

namespace spotter::gcc {
namespace {

constexpr absl::Duration kReferenceTimeout = absl::Minutes(2);

// Once all benchmarks together cache more than this, the next one to compile clears its own cache.
constexpr size_t kCacheBytes = size_t{128} << 20;
std::atomic<size_t> cached_bytes = 0;

void Append(const std::vector<std::string>& more, std::vector<std::string>& words) {
  words.insert(words.end(), more.begin(), more.end());
}

}  // namespace

absl::StatusOr<std::shared_ptr<GccBenchmark>> GccBenchmark::Create(const std::string& gcc,
                                                                   compiler::SourceSet sources) {
  for (compiler::Source& source : sources.files()) {
    if (source.language() == compiler::Language::kIr)
      return absl::InvalidArgumentError(source.name() + " is LLVM IR, which only llvm-v0 takes");
    if (!source.may_have_local_headers()) continue;
    // With -MG, a missing header is listed too, and is reported only when something is compiled.
    compiler::Command list{{gcc, "-M", "-MG", "-Os"}, absl::Minutes(2), source.directory()};
    source.AddTo(list);
    ASSIGN_OR_RETURN(const compiler::Outcome outcome, compiler::Run(list));
    if (outcome.succeeded()) RETURN_IF_ERROR(source.WatchHeaders(outcome.out));
  }
  return std::make_shared<GccBenchmark>(gcc, std::move(sources));
}

GccBenchmark::GccBenchmark(std::string gcc, compiler::SourceSet sources)
    : gcc_(std::move(gcc)),
      sources_(std::move(sources)),
      harness_(gcc_, sources_, ObjectMakerFor({{"-O0"}, kReferenceTimeout}),
               ObjectMakerFor({{"-O3"}, kReferenceTimeout})) {}

GccBenchmark::~GccBenchmark() { cached_bytes -= made_bytes_; }

absl::StatusOr<std::string> GccBenchmark::Make(Product product, const Recipe& recipe) {
  return MakeOnce(product, sources_.files().size() == 1 ? 0 : kWholeProgram, recipe);
}

compiler::ObjectMaker GccBenchmark::ObjectMakerFor(Recipe recipe) {
  return [this, recipe = std::move(recipe)] { return Make(kObject, recipe); };
}

absl::StatusOr<std::string> GccBenchmark::MakeOnce(Product product, int file,
                                                   const Recipe& recipe) {
  std::unique_lock lock(mutex_);
  // The latest state's products always stay.
  if (cached_bytes > kCacheBytes && !made_.contains({kAssembly, 0, recipe.flags})) {
    cached_bytes -= std::exchange(made_bytes_, 0);
    made_.clear();
  }
  const std::shared_ptr<Entry> entry =
      made_.try_emplace({product, file, recipe.flags}, std::make_shared<Entry>()).first->second;
  lock.unlock();

  const std::scoped_lock making(entry->mutex);
  if (entry->bytes) return *entry->bytes;
  ASSIGN_OR_RETURN(std::string bytes, file == kWholeProgram ? Combine(product, recipe)
                                                            : Compile(product, file, recipe));
  entry->bytes = bytes;
  lock.lock();
  const size_t cost = bytes.size() + 64 * recipe.flags.size();
  made_bytes_ += cost;
  cached_bytes += cost;
  return bytes;
}

absl::StatusOr<std::string> GccBenchmark::Compile(Product product, int file, const Recipe& recipe) {
  const compiler::Source& source = sources_.files()[file];
  ASSIGN_OR_RETURN(const compiler::Scratch scratch, compiler::Scratch::Create(source.directory()));
  const std::string output = scratch.path() / "output";
  compiler::Command command{{gcc_}, recipe.timeout, scratch.path()};
  std::vector<std::string>& words = command.words;
  if (product == kObject) {
    ASSIGN_OR_RETURN(const std::string assembly, MakeOnce(kAssembly, file, recipe));
    ASSIGN_OR_RETURN(const compiler::Path input, scratch.Write("input.s", assembly));
    command.inputs = {input};
    Append(TargetFlags(), words);
    Append({input, "-w", "-c", "-o", output}, words);
  } else {
    source.AddTo(command);
    Append(recipe.flags, words);
    Append({"-w", "-S", "-o", product == kAssembly ? output : output + ".s"}, words);
    if (product == kRtl) {
      // GCC writes no dump for a file that has no function, so the dump starts out empty.
      RETURN_IF_ERROR(scratch.Write("output", "").status());
      Append({"-fdump-noaddr", "-fdump-rtl-dfinish=" + output}, words);
    }
  }
  ASSIGN_OR_RETURN(const compiler::Outcome outcome, compiler::Run(command));
  const absl::Status compiled = source.CheckOutcome("gcc", outcome);
  if (compiled.message().starts_with(kCompilerFaultMark)) {
    return absl::Status(compiled.code(),
                        absl::StrCat(compiled.message(), "The command was: ", CommandLine(recipe)));
  }
  RETURN_IF_ERROR(compiled);
  ASSIGN_OR_RETURN(std::string bytes, scratch.Read("output"));
  return product == kRtl ? source.HideCopy(bytes) : std::move(bytes);
}

absl::StatusOr<std::string> GccBenchmark::Combine(Product product, const Recipe& recipe) {
  std::vector<std::string> parts;
  for (int file = 0; file < std::ssize(sources_.files()); ++file) {
    ASSIGN_OR_RETURN(parts.emplace_back(), MakeOnce(product, file, recipe));
  }
  if (product != kObject) return absl::StrJoin(parts, "");
  ASSIGN_OR_RETURN(const compiler::Scratch scratch,
                   compiler::Scratch::Create(sources_.directory()));
  compiler::Command link{
      {gcc_, "-r", "-nostdlib", "-o", scratch.path() / "output"}, recipe.timeout, scratch.path()};
  Append(TargetFlags(), link.words);
  for (const std::string& object : parts) {
    ASSIGN_OR_RETURN(const compiler::Path input,
                     scratch.Write(absl::StrCat(link.inputs.size(), ".o"), object));
    link.words.push_back(link.inputs.emplace_back(input));
  }
  ASSIGN_OR_RETURN(const compiler::Outcome outcome, compiler::Run(link));
  if (std::string why; RE2::PartialMatch(outcome.err, "(multiple definition of [^;\\n]*)", &why))
    return absl::InvalidArgumentError("the sources cannot be linked: " + why);
  RETURN_IF_ERROR(compiler::CheckCompilerOutcome("the linker", outcome));
  return scratch.Read("output");
}

std::vector<std::string> GccBenchmark::TargetFlags() const {
  std::vector<std::string> flags = sources_.flags().compile;
  std::erase_if(flags, [](const std::string& flag) {
    return !flag.starts_with("-m") && !flag.starts_with("-Wa,");
  });
  return flags;
}

std::vector<std::string> GccBenchmark::CompilerAndFlags(const Recipe& recipe) const {
  std::vector<std::string> words = {gcc_};
  Append(sources_.files().front().FlagsWithLanguage(), words);
  Append(recipe.flags, words);
  return words;
}

std::string GccBenchmark::CommandLine(const Recipe& recipe) const {
  const bool several = sources_.files().size() > 1;
  std::vector<std::string> commands;
  std::vector<std::string> link = {gcc_, "-r", "-nostdlib", "-o", "obj.o"};
  Append(TargetFlags(), link);
  for (const compiler::Source& source : sources_.files()) {
    link.push_back(several ? absl::StrCat("obj-", commands.size() + 1, ".o") : "obj.o");
    std::vector<std::string> words = {gcc_};
    Append(source.FlagsWithLanguage(), words);
    Append(recipe.flags, words);
    Append({"-w", "-c", source.name(), "-o", link.back()}, words);
    commands.push_back(internal::ShellJoin(words));
  }
  if (several) commands.push_back(internal::ShellJoin(link));
  return absl::StrJoin(commands, " && ");
}

}  // namespace spotter::gcc
