// Packs a ProgramBundle into a benchmark's bytes, so that whatever stores or sends a benchmark
// keeps all of it. Pure.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "proto/compiler_gym.pb.h"
#include "proto/program_bundle.pb.h"
#include "proto/source_uri.h"

namespace spotter::internal {

// No source file starts with these bytes. The format's version follows them.
inline constexpr std::string_view kBundleMark =
    "\x89"
    "spotter-program ";
inline constexpr std::string_view kBundleVersion = "1\n";

// One source with nothing else packs as its own bytes, which any service can read.
inline std::string Pack(const ProgramBundle& bundle) {
  if (bundle.sources_size() == 1 && bundle.args().empty() && bundle.standard_input().empty() &&
      bundle.inputs().empty())
    return bundle.sources(0).contents();
  return absl::StrCat(kBundleMark, kBundleVersion, bundle.SerializeAsString());
}

// The result has at least one source. Its path is empty if the benchmark's URI names no file.
inline absl::StatusOr<ProgramBundle> Unpack(const compiler_gym::Benchmark& benchmark) {
  ProgramBundle bundle;
  std::string_view bytes = benchmark.program().contents();
  if (!absl::ConsumePrefix(&bytes, kBundleMark)) {
    ProgramBundle::File& source = *bundle.add_sources();
    source.set_path(ParseSourceUri(benchmark.uri()).path);
    source.set_contents(bytes);
  } else if (!absl::ConsumePrefix(&bytes, kBundleVersion) || !bundle.ParseFromString(bytes) ||
             bundle.sources().empty()) {
    return absl::InvalidArgumentError("the benchmark is damaged, or a newer Spotter made it");
  }
  return bundle;
}

}  // namespace spotter::internal
