#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "proto/verdict.h"
#include "service/compiler/source.h"

namespace spotter::compiler {

// How long a benchmark may run.
inline constexpr absl::Duration kRunTimeout = absl::Seconds(10);

// A linked benchmark. Its file is removed when this object is destroyed.
class Executable {
 public:
  // `driver` is gcc or clang. Linking fails if the object has no main(), or needs other files.
  static absl::StatusOr<Executable> Link(const std::string& driver, const Source& source,
                                         std::string_view object);

  // Runs the program with no arguments and no input, in a directory of its own.
  absl::StatusOr<Outcome> Run(absl::Duration timeout = kRunTimeout) const;

 private:
  explicit Executable(Scratch scratch) : scratch_(std::move(scratch)) {}

  Scratch scratch_;
};

// Checks optimised builds of one benchmark against its unoptimised build. Thread-safe. Its only
// errors are host faults, which it never remembers.
class Validator {
 public:
  using Build = absl::FunctionRef<absl::StatusOr<Executable>()>;

  // Returns why the unoptimised build cannot serve as a reference, or "" if it can.
  absl::StatusOr<std::string> WhyNotRunnable(Build unoptimised);

  // `unoptimised` must not use a cache: it also shows whether the toolchain still works.
  absl::StatusOr<Verdict> Validate(Build unoptimised, Build optimised);

 private:
  std::mutex mutex_;
  // The remembered result of WhyNotRunnable(). Once it is set, it and `expected_` never change.
  std::optional<std::string> obstacle_;
  Outcome expected_;
};

}  // namespace spotter::compiler
