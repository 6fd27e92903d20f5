#include "service/gcc/program.h"

#include <atomic>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "proto/status_marks.h"

namespace spotter::gcc {
namespace {

using compiler::Executable;

// Once all benchmarks together cache more than this, the next one to compile clears its own cache.
constexpr size_t kCacheBytes = size_t{128} << 20;
std::atomic<size_t> cached_bytes = 0;

void Append(const std::vector<std::string>& more, std::vector<std::string>& words) {
  words.insert(words.end(), more.begin(), more.end());
}

}  // namespace

absl::StatusOr<std::shared_ptr<GccBenchmark>> GccBenchmark::Create(const std::string& gcc,
                                                                   compiler::Source source) {
  if (source.language() == compiler::Language::kIr)
    return absl::InvalidArgumentError(source.name() + " is LLVM IR, which only llvm-v0 takes");
  if (source.may_have_local_headers()) {
    // With -MG, a missing header is listed too, and is reported only when something is compiled.
    compiler::Command list{{gcc, "-M", "-MG", "-Os"}, absl::Minutes(2), source.directory()};
    source.AddTo(list);
    ASSIGN_OR_RETURN(const compiler::Outcome outcome, compiler::Run(list));
    if (outcome.succeeded()) RETURN_IF_ERROR(source.WatchHeaders(outcome.out));
  }
  return std::make_shared<GccBenchmark>(gcc, std::move(source));
}

GccBenchmark::~GccBenchmark() { cached_bytes -= made_bytes_; }

absl::StatusOr<std::string> GccBenchmark::Make(Product product, const Recipe& recipe) {
  std::unique_lock lock(mutex_);
  // The latest state's products always stay.
  if (cached_bytes > kCacheBytes && !made_.contains({kAssembly, recipe.flags})) {
    cached_bytes -= std::exchange(made_bytes_, 0);
    made_.clear();
  }
  const std::shared_ptr<Entry> entry =
      made_.try_emplace({product, recipe.flags}, std::make_shared<Entry>()).first->second;
  lock.unlock();

  const std::scoped_lock making(entry->mutex);
  if (entry->bytes) return *entry->bytes;
  ASSIGN_OR_RETURN(std::string bytes, Compile(product, recipe));
  entry->bytes = bytes;
  lock.lock();
  const size_t cost = bytes.size() + 64 * recipe.flags.size();
  made_bytes_ += cost;
  cached_bytes += cost;
  return bytes;
}

absl::StatusOr<std::string> GccBenchmark::Compile(Product product, const Recipe& recipe) {
  ASSIGN_OR_RETURN(const compiler::Scratch scratch, compiler::Scratch::Create(source_.directory()));
  const std::string output = scratch.path() / "output";
  compiler::Command command{{gcc_}, recipe.timeout, scratch.path()};
  std::vector<std::string>& words = command.words;
  if (const std::optional<std::string> deleted = compiler::DeletedDirectory()) {
    // Run GCC in the scratch directory, and map that path to the deleted directory's. GCC splits
    // the flag at its last "=", so a path that holds "=" is recorded as "." instead.
    std::error_code error;
    command.directory = std::filesystem::weakly_canonical(scratch.path(), error);
    words.push_back("-fdebug-prefix-map=" + command.directory.string() + "=" +
                    (deleted->find('=') == std::string::npos ? *deleted : "."));
  }
  if (product == kObject) {
    ASSIGN_OR_RETURN(const std::string assembly, Make(kAssembly, recipe));
    ASSIGN_OR_RETURN(const compiler::Path input, scratch.Write("input.s", assembly));
    command.inputs = {input};
    // Some of the benchmark's flags are the assembler's too.
    for (const std::string& flag : source_.flags().compile) {
      if (flag.starts_with("-m") || flag.starts_with("-g")) words.push_back(flag);
    }
    Append({input, "-w", "-c", "-o", output}, words);
  } else {
    source_.AddTo(command);
    Append(recipe.flags, words);
    Append({"-w", "-S", "-o", product == kAssembly ? output : output + ".s"}, words);
    if (product == kRtl) {
      // GCC writes no dump for a file that has no function, so the dump starts out empty.
      RETURN_IF_ERROR(scratch.Write("output", "").status());
      Append({"-fdump-noaddr", "-fdump-rtl-dfinish=" + output}, words);
    }
  }
  ASSIGN_OR_RETURN(const compiler::Outcome outcome, compiler::Run(command));
  const absl::Status compiled = source_.CheckOutcome("gcc", outcome);
  if (compiled.message().starts_with(kCompilerFaultMark)) {
    return absl::Status(compiled.code(),
                        absl::StrCat(compiled.message(), "The command was: ", CommandLine(recipe)));
  }
  RETURN_IF_ERROR(compiled);
  ASSIGN_OR_RETURN(std::string bytes, scratch.Read("output"));
  return product == kRtl ? source_.HideCopy(bytes) : std::move(bytes);
}

absl::StatusOr<Verdict> GccBenchmark::Validate(const Recipe& recipe) {
  const auto build = [&](const Recipe& how) -> absl::StatusOr<Executable> {
    ASSIGN_OR_RETURN(const std::string object, Make(kObject, how));
    return linker_.Link(object);
  };
  return validator_.Validate([&] { return build({{"-O0"}, absl::Minutes(2)}); },
                             [&] { return build(recipe); });
}

std::vector<std::string> GccBenchmark::CompilerAndFlags(const Recipe& recipe) const {
  std::vector<std::string> words = {gcc_};
  Append(source_.FlagsWithLanguage(), words);
  Append(recipe.flags, words);
  return words;
}

std::string GccBenchmark::CommandLine(const Recipe& recipe) const {
  std::vector<std::string> words = CompilerAndFlags(recipe);
  Append({"-w", "-c", source_.name(), "-o", "obj.o"}, words);
  return internal::ShellJoin(words);
}

}  // namespace spotter::gcc
