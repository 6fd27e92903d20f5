#include "service/compiler/source_set.h"

#include <algorithm>
#include <functional>

#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/io.h"
#include "proto/bundle.h"
#include "proto/extras.h"
#include "proto/source_uri.h"

namespace spotter::compiler {
namespace {

constexpr std::string_view kBuiltInDataset = "benchmark://builtin-v0/";
constexpr std::string_view kCsmithDataset = "generator://csmith-v0/";
constexpr std::string_view kDefaultProgram = "sort";

constexpr std::pair<std::string_view, std::string_view> kBuiltInPrograms[] = {
#include "service/compiler/programs.inc"
};

struct FoundProgram {
  internal::ProgramBundle bundle;
  CompilerFlags flags;
};

FoundProgram OneFile(std::string_view name, std::string_view text, CompilerFlags flags = {}) {
  FoundProgram found{.flags = std::move(flags)};
  internal::ProgramBundle::File& file = *found.bundle.add_sources();
  file.set_path(name);
  file.set_contents(text);
  return found;
}

absl::Status NoSuchBenchmark(std::string_view uri) {
  if (uri.starts_with("file://"))
    return absl::InvalidArgumentError(absl::StrCat("there is no file at ", uri));
  std::string names;
  for (const auto& [name, text] : kBuiltInPrograms)
    absl::StrAppend(&names, names.empty() ? "" : ", ", name);
  return absl::InvalidArgumentError(
      absl::StrCat("there is no benchmark ", uri, "\nGive a file of your own, ", kCsmithDataset,
                   "SEED, or ", kBuiltInDataset, " and one of: ", names));
}

absl::StatusOr<FoundProgram> Generate(std::string_view seed, const Path& working_dir) {
  if (!RE2::FullMatch(seed, R"(\d{1,18})"))
    return absl::InvalidArgumentError(
        absl::StrCat("a csmith seed is a whole number, not \"", seed, "\""));
  const std::optional<std::string> csmith = FindProgram("csmith");
  std::error_code error;
  const Path includes =
      std::filesystem::canonical(csmith.value_or(""), error).parent_path().parent_path() /
      "include";
  CompilerFlags flags;
  for (const std::string& name : ListDirectory(includes)) {
    if (name.starts_with("csmith") && exists(includes / name / "csmith.h", error))
      flags.compile = {"-I" + (includes / name).string()};
  }
  if (!csmith || (flags.compile.empty() && !exists(includes / "csmith.h", error))) {
    return absl::FailedPreconditionError(
        "csmith or its headers are missing: install the packages csmith and libcsmith-dev");
  }
  // csmith writes platform.info into its working directory.
  ASSIGN_OR_RETURN(const Scratch scratch, Scratch::Create(working_dir));
  ASSIGN_OR_RETURN(const Outcome outcome, Run({{*csmith, "--seed", std::string(seed)},
                                               absl::Minutes(1),
                                               scratch.path(),
                                               scratch.path()}));
  RETURN_IF_ERROR(CheckCompilerOutcome("csmith", outcome));
  return OneFile(absl::StrCat("csmith-", seed, ".c"), outcome.out, std::move(flags));
}

absl::StatusOr<FoundProgram> Find(const Benchmark& benchmark, const Path& working_dir) {
  std::string_view uri = benchmark.uri();
  if (benchmark.program().has_contents()) {
    FoundProgram found;
    ASSIGN_OR_RETURN(found.bundle, internal::Unpack(benchmark));
    ASSIGN_OR_RETURN(found.flags, CheckFlags(internal::ParseSourceUri(uri).flags));
    for (internal::ProgramBundle::File& file : *found.bundle.mutable_sources()) {
      if (!file.path().starts_with('/')) file.set_path("./" + Path(uri).filename().string());
    }
    return found;
  }
  if (absl::ConsumePrefix(&uri, kCsmithDataset)) return Generate(uri, working_dir);
  const bool known = uri == kDefaultBenchmark || absl::ConsumePrefix(&uri, kBuiltInDataset);
  for (const auto& [name, text] : kBuiltInPrograms) {
    if (known && name == (uri == kDefaultBenchmark ? kDefaultProgram : uri))
      return OneFile(absl::StrCat(name, ".c"), text);
  }
  return NoSuchBenchmark(benchmark.uri());
}

}  // namespace

absl::StatusOr<SourceSet> SourceSet::Load(const Benchmark& benchmark, const Path& working_dir) {
  ASSIGN_OR_RETURN(FoundProgram found, Find(benchmark, working_dir));
  SourceSet set;
  for (const internal::ProgramBundle::File& file : found.bundle.sources()) {
    ASSIGN_OR_RETURN(Source source, Source::Create(file.path(), file.contents(), found.flags,
                                                   internal::HeadersOf(benchmark), working_dir));
    set.files_.push_back(std::move(source));
  }
  for (const internal::ProgramBundle::File& input : found.bundle.inputs()) {
    const Path path = Path(input.path()).lexically_normal();
    if (path.is_absolute() || !path.has_filename() || *path.begin() == "..")
      return absl::InvalidArgumentError("an input file must lie in the program's own directory");
  }
  set.inputs_ = std::move(found.bundle);
  set.inputs_.clear_sources();
  set.key_ = KeyOf(benchmark);
  return set;
}

std::string SourceSet::KeyOf(const Benchmark& benchmark) {
  const std::hash<std::string_view> hash;
  std::string key = absl::StrCat(hash(benchmark.program().contents()), " ", benchmark.uri());
  for (const auto& [path, text] : internal::HeadersOf(benchmark))
    absl::StrAppend(&key, " ", hash(path), " ", hash(text));
  return key;
}

std::string SourceSet::Text() const {
  std::string text;
  for (const Source& file : files_) text += file.text();
  return text;
}

std::string SourceSet::Key() const {
  std::string key = key_;
  for (const Source& file : files_) key += file.header_hashes();
  return key;
}

bool SourceSet::HeadersHaveChanged() const {
  return std::ranges::any_of(files_, &Source::HeadersHaveChanged);
}

}  // namespace spotter::compiler
