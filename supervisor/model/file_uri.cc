#include "supervisor/model/file_uri.h"

#include <filesystem>
#include <string>

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "proto/source_uri.h"
#include "supervisor/error/errors.h"
#include "supervisor/model/benchmark.h"

namespace spotter::internal {
namespace {

// Turns each %XX into its byte.
std::string PercentDecode(std::string_view text) {
  static const LazyRE2 next = {"(?s)(.*?)%([[:xdigit:]]{2})", RE2::Latin1};
  std::string decoded;
  std::string plain;
  for (int byte = 0; RE2::Consume(&text, *next, &plain, RE2::Hex(&byte));)
    decoded += plain + static_cast<char>(byte);
  return decoded.append(text);
}

}  // namespace

absl::StatusOr<Benchmark> ReadFileUri(Benchmark benchmark) {
  if (benchmark.has_program()) return benchmark;
  SourceUri uri = ParseSourceUri(benchmark.uri());
  const bool is_ours = absl::StrContains(benchmark.uri(), "?crc32c=");
  if (uri.path.starts_with("localhost/")) uri.path.erase(0, uri.path.find('/'));
  std::error_code error;
  if (!is_ours && !std::filesystem::exists(uri.path, error)) uri.path = PercentDecode(uri.path);
  if (!std::filesystem::is_regular_file(uri.path, error)) return benchmark;
  if (!is_ours) return BenchmarkFromFile(uri.path);

  constexpr char kHint[] = "Give the file by its path, with its flags and inputs.";
  if (uri.has_standard_input)
    return UsageError("a URI does not hold the program's standard input", kHint);
  uri.other_sources.insert(uri.other_sources.begin(), uri.path);
  ASSIGN_OR_RETURN(Benchmark read, BenchmarkFromSources(uri.other_sources, uri.flags,
                                                        {.args = uri.args, .files = uri.inputs}));
  if (read.uri() == benchmark.uri()) return read;
  return UsageError("the program at " + uri.path + " has changed since this URI was made", kHint);
}

}  // namespace spotter::internal
