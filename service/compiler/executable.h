#pragma once

#include <atomic>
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
  // Runs the program with no arguments and no input, in a directory of its own. A shared library
  // that does not load is a host fault.
  absl::StatusOr<Outcome> Run(absl::Duration timeout = kRunTimeout) const;

 private:
  friend class Linker;

  explicit Executable(Scratch scratch) : scratch_(std::move(scratch)) {}

  Scratch scratch_;
};

// Links the builds of one benchmark. Thread-safe.
class Linker {
 public:
  // `driver` is gcc or clang. `source` must outlive this object.
  Linker(std::string driver, const Source& source) : driver_(std::move(driver)), source_(source) {}

  // Errors:
  //   NOT_FOUND     The linker, a library or a library's symbol is missing, and may yet appear.
  //   A host fault  Among others: the linker or a library has gone since an earlier link worked.
  //   Any other     The link timed out, or the object is at fault, as when it has no main().
  absl::StatusOr<Executable> Link(std::string_view object);

 private:
  const std::string driver_;
  const Source& source_;
  std::atomic<bool> has_linked_ = false;
};

// Checks optimised builds of one benchmark against its unoptimised build. Thread-safe. Its only
// errors are host faults, which it never remembers.
class Validator {
 public:
  using Build = absl::FunctionRef<absl::StatusOr<Executable>()>;

  // Returns why the unoptimised build cannot serve as a reference, or "" if it can.
  absl::StatusOr<std::string> WhyNotRunnable(Build unoptimised);

  absl::StatusOr<Verdict> Validate(Build unoptimised, Build optimised);

 private:
  std::mutex mutex_;
  // The remembered result of WhyNotRunnable(). Once it is set, it and `expected_` never change.
  std::optional<std::string> obstacle_;
  Outcome expected_;
};

}  // namespace spotter::compiler
