// Makes the Benchmark messages that Reset() takes. Thread-safe.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/spaces.h"

namespace spotter {

// A benchmark that the service knows by name. Without a scheme, benchmark:// is assumed.
Benchmark BenchmarkFromUri(std::string_view uri);

// A benchmark that carries the file's bytes, unchanged. USAGE if it cannot be read.
absl::StatusOr<Benchmark> BenchmarkFromFile(const std::string& path);

}  // namespace spotter
