#include "supervisor/env/benchmark.h"

#include <cerrno>
#include <filesystem>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "proto/frame.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/text.h"

namespace spotter {

Benchmark BenchmarkFromUri(std::string_view uri) {
  Benchmark benchmark;
  benchmark.set_uri((absl::StrContains(uri, "://") ? "" : "benchmark://") +
                    internal::ValidUtf8(uri));
  return benchmark;
}

absl::StatusOr<Benchmark> BenchmarkFromFile(const std::string& path) {
  std::optional<std::string> contents = ReadFile(path, frames::kMaxPayloadBytes);
  if (!contents || contents->size() == frames::kMaxPayloadBytes) {
    return internal::UsageError(absl::StrCat("cannot read the benchmark ", path, ": ",
                                             contents ? "it is over 1 GiB" : ErrnoText(errno)));
  }
  // Services cache by URI, so a file that has changed needs another.
  std::error_code error;
  Benchmark benchmark = BenchmarkFromUri(
      absl::StrCat("file://", std::filesystem::absolute(path, error).lexically_normal().string(),
                   "?crc32c=", absl::ComputeCrc32c(*contents)));
  benchmark.mutable_program()->set_contents(*std::move(contents));
  return benchmark;
}

}  // namespace spotter
