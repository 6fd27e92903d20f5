#include "supervisor/model/benchmark.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <utility>

#include <re2/re2.h>

#include "absl/crc/crc32c.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "proto/frame.h"
#include "proto/source_uri.h"
#include "supervisor/error/errors.h"

namespace spotter {

Benchmark BenchmarkFromUri(std::string_view uri) {
  Benchmark benchmark;
  benchmark.set_uri((absl::StrContains(uri, "://") ? "" : "benchmark://") +
                    internal::ValidUtf8(uri));
  return benchmark;
}

absl::StatusOr<Benchmark> BenchmarkFromFile(const std::string& path) {
  std::optional<std::string> contents = ReadFile(path, frames::kMaxPayloadBytes);
  if (!contents && (errno == EMFILE || errno == ENFILE))
    return internal::SystemError(ServiceError::NO_PHASE, "read the benchmark " + path, errno);
  if (!contents || contents->size() == frames::kMaxPayloadBytes) {
    return internal::UsageError(absl::StrCat("cannot read the benchmark ", path, ": ",
                                             contents ? "it is over 1 GiB" : ErrnoText(errno)));
  }
  // Services cache by URI, so a file that has changed needs another.
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  // After a symbolic link, ".." is not what it seems.
  const bool tidy = std::filesystem::equivalent(absolute, absolute.lexically_normal(), error);
  const std::string name = tidy ? absolute.lexically_normal() : absolute;
  Benchmark benchmark = BenchmarkFromUri(absl::StrCat(
      "file://", name, "?crc32c=", absl::ComputeCrc32c(*contents),
      internal::ValidUtf8(name) == name ? "" : "&path=" + absl::BytesToHexString(name)));
  benchmark.mutable_program()->set_contents(*std::move(contents));
  return benchmark;
}

absl::StatusOr<Benchmark> BenchmarkFromSource(const std::string& path,
                                              const std::vector<std::string>& flags) {
  ASSIGN_OR_RETURN(Benchmark benchmark, BenchmarkFromFile(path));
  for (const std::string& flag : flags) {
    if (internal::ValidUtf8(flag) != flag)
      return internal::UsageError("a compiler flag must be UTF-8");
    internal::AppendFlag(flag, *benchmark.mutable_uri());
  }
  return benchmark;
}

absl::StatusOr<std::vector<Benchmark>> BenchmarksInDirectory(
    const std::string& path, const std::vector<std::string>& flags) {
  namespace fs = std::filesystem;
  const RE2 source(R"((?i)\.(?:c|cc|cpp|cxx|c\+\+|ll|bc))");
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
