// Makes the Benchmark messages that Reset() takes. Thread-safe.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/spaces.h"

namespace spotter {

// A benchmark that the service knows by name. Without a scheme, benchmark:// is assumed. Reset()
// reads the file that a file:// URI names, if this machine has it.
Benchmark BenchmarkFromUri(std::string_view uri);

// A benchmark that carries the file's bytes, unchanged. USAGE if it cannot be read.
absl::StatusOr<Benchmark> BenchmarkFromFile(const std::string& path);

// Like BenchmarkFromFile(), with flags for the compiler. gcc-v0 and llvm-v0 check those flags.
absl::StatusOr<Benchmark> BenchmarkFromSource(const std::string& path,
                                              const std::vector<std::string>& flags);

// What a program needs to run, for validation and timing in gcc-v0 and llvm-v0.
struct RunInputs {
  std::vector<std::string> args;
  std::string standard_input;
  // Files that are copied into the directory in which it runs. A path below the current directory
  // keeps its place there. Any other file goes by its name alone.
  std::vector<std::string> files;
};

// One program, linked from all of `paths`. The benchmark carries the bytes of every source and
// input file. USAGE if one cannot be read, or if together they pass 1 GiB.
absl::StatusOr<Benchmark> BenchmarkFromSources(const std::vector<std::string>& paths,
                                               const std::vector<std::string>& flags = {},
                                               const RunInputs& inputs = {});

// One for each file of C, C++ or LLVM IR in the directory and below it, in the order of their
// paths. Headers and hidden files are left out. USAGE if there is none.
absl::StatusOr<std::vector<Benchmark>> BenchmarksInDirectory(
    const std::string& path, const std::vector<std::string>& flags = {});

}  // namespace spotter
