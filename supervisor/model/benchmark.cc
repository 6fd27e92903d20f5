#include "supervisor/model/benchmark.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <ranges>
#include <utility>

#include <re2/re2.h>

#include "absl/crc/crc32c.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "proto/bundle.h"
#include "proto/frame.h"
#include "proto/source_uri.h"
#include "supervisor/error/errors.h"

namespace spotter {
namespace {

namespace fs = std::filesystem;

// Takes the file's size off `room`.
absl::StatusOr<std::string> ReadPart(std::string_view kind, const std::string& path, size_t& room) {
  std::optional<std::string> contents = ReadFile(path, room);
  const std::string attempt = absl::StrCat("read the ", kind, " ", path);
  if (!contents && (errno == EMFILE || errno == ENFILE))
    return internal::SystemError(ServiceError::NO_PHASE, attempt, errno);
  if (!contents || contents->size() == room) {
    return internal::UsageError(absl::StrCat(
        "cannot ", attempt, ": ", contents ? "the benchmark is over 1 GiB" : ErrnoText(errno)));
  }
  room -= contents->size();
  return *std::move(contents);
}

std::string TidyAbsolutePath(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  // After a symbolic link, ".." is not what it seems.
  return fs::equivalent(absolute, absolute.lexically_normal(), error) ? absolute.lexically_normal()
                                                                      : absolute;
}

std::string PlaceOfInput(const std::string& path) {
  const fs::path normal = fs::path(path).lexically_normal();
  return normal.is_absolute() || *normal.begin() == ".." ? normal.filename() : normal;
}

absl::StatusOr<internal::ProgramBundle> ReadBundle(const std::vector<std::string>& paths,
                                                   const RunInputs& inputs) {
  using File = internal::ProgramBundle::File;
  if (paths.empty()) return internal::UsageError("a benchmark needs at least one file");
  internal::ProgramBundle bundle;
  size_t room = frames::kMaxPayloadBytes;
  if (inputs.standard_input.size() >= room)
    return internal::UsageError("the standard input is over 1 GiB");
  room -= inputs.standard_input.size();
  bundle.set_standard_input(inputs.standard_input);
  for (const std::string& path : paths) {
    const std::string name = TidyAbsolutePath(path);
    if (std::ranges::count(bundle.sources(), name, &File::path) > 0)
      return internal::UsageError(absl::StrCat("the source ", path, " is given twice"));
    File& source = *bundle.add_sources();
    source.set_path(name);
    ASSIGN_OR_RETURN(*source.mutable_contents(), ReadPart("benchmark", path, room));
  }
  for (const std::string& path : inputs.files) {
    ASSIGN_OR_RETURN(std::string contents, ReadPart("input file", path, room));
    const std::string place = PlaceOfInput(path);
    if (std::ranges::count(bundle.inputs(), place, &File::path) > 0)
      return internal::UsageError("two input files would both be named " + place);
    File& input = *bundle.add_inputs();
    input.set_path(place);
    input.set_contents(std::move(contents));
  }
  for (const std::string& arg : inputs.args) {
    if (absl::StrContains(arg, '\0')) return internal::UsageError("an argument holds a zero byte");
    bundle.add_args(arg);
  }
  return bundle;
}

}  // namespace

Benchmark BenchmarkFromUri(std::string_view uri) {
  Benchmark benchmark;
  benchmark.set_uri((absl::StrContains(uri, "://") ? "" : "benchmark://") +
                    internal::ValidUtf8(uri));
  return benchmark;
}

absl::StatusOr<Benchmark> BenchmarkFromFile(const std::string& path) {
  return BenchmarkFromSources({path});
}

absl::StatusOr<Benchmark> BenchmarkFromSource(const std::string& path,
                                              const std::vector<std::string>& flags) {
  return BenchmarkFromSources({path}, flags);
}

absl::StatusOr<Benchmark> BenchmarkFromSources(const std::vector<std::string>& paths,
                                               const std::vector<std::string>& flags,
                                               const RunInputs& inputs) {
  ASSIGN_OR_RETURN(const internal::ProgramBundle bundle, ReadBundle(paths, inputs));
  std::string contents = internal::Pack(bundle);
  const std::string& name = bundle.sources(0).path();
  // Services cache by URI, so a file that has changed needs another.
  Benchmark benchmark = BenchmarkFromUri(absl::StrCat(
      "file://", name, "?crc32c=", absl::ComputeCrc32c(contents),
      internal::ValidUtf8(name) == name ? "" : "&path=" + absl::BytesToHexString(name)));
  benchmark.mutable_program()->set_contents(std::move(contents));
  std::string& uri = *benchmark.mutable_uri();
  for (const std::string& flag : flags) {
    if (internal::ValidUtf8(flag) != flag)
      return internal::UsageError("a compiler flag must be UTF-8");
    internal::AppendToUri("flag", flag, uri);
  }
  for (const auto& source : bundle.sources() | std::views::drop(1))
    internal::AppendToUri("source", internal::ValidUtf8(source.path()), uri);
  for (const std::string& arg : inputs.args)
    internal::AppendToUri("arg", internal::ValidUtf8(arg), uri);
  for (const std::string& file : inputs.files)
    internal::AppendToUri("input", internal::ValidUtf8(file), uri);
  if (!inputs.standard_input.empty())
    internal::AppendToUri("stdin", absl::StrCat(inputs.standard_input.size()), uri);
  return benchmark;
}

absl::StatusOr<std::vector<Benchmark>> BenchmarksInDirectory(
    const std::string& path, const std::vector<std::string>& flags) {
  const RE2 source(R"((?i)\.(?:c|cc|cp|cpp|cxx|c\+\+|i|ii|ll|bc))");
  std::vector<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator next(path, error), end; !error && next != end;
       next.increment(error)) {
    if (std::error_code ignored; next->path().filename().string().starts_with('.')) {
      next.disable_recursion_pending();
    } else if (RE2::FullMatch(next->path().extension().string(), source) &&
               next->is_regular_file(ignored)) {
      files.push_back(next->path());
    }
  }
  if (error) return internal::UsageError(absl::StrCat("cannot list ", path, ": ", error.message()));
  if (files.empty()) return internal::UsageError(path + " holds no file of C, C++ or LLVM IR");
  std::ranges::sort(files);
  std::vector<Benchmark> benchmarks;
  for (const std::string& file : files) {
    ASSIGN_OR_RETURN(benchmarks.emplace_back(), BenchmarkFromSource(file, flags));
  }
  return benchmarks;
}

}  // namespace spotter
