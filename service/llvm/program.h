#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "service/compiler/executable.h"
#include "service/llvm/api.h"
#include "service/llvm/module.h"

namespace spotter::llvm {

// One benchmark as unoptimised IR, and what never changes about it. Thread-safe.
class LlvmBenchmark {
 public:
  // INVALID_ARGUMENT has the message of clang, or of LLVM's parser or verifier.
  static absl::StatusOr<std::shared_ptr<LlvmBenchmark>> Create(compiler::Source source);

  const compiler::Source& source() const { return source_; }

  absl::StatusOr<std::unique_ptr<Module>> NewModule() const;

  // A baseline is the module's cost after no pass, default<O3> or default<Oz>. It is computed once.
  enum Level { kO0, kO3, kOz };
  enum Cost { kInstructions, kObjectText };
  absl::StatusOr<int64_t> Baseline(Level level, Cost cost);
  static absl::StatusOr<int64_t> CostOf(Module& module, Cost cost);

  absl::StatusOr<compiler::Executable> Link(Module& module);
  // Validator describes these two methods.
  absl::StatusOr<std::string> WhyNotRunnable();
  absl::StatusOr<Verdict> Validate(Module& module);

  // The commands that take the source through `pipelines`, to output.bc.
  std::string CommandLine(const std::vector<std::string>& pipelines) const;

 private:
  explicit LlvmBenchmark(compiler::Source source) : source_(std::move(source)) {}

  absl::Status Translate();
  absl::StatusOr<compiler::Executable> LinkUnoptimised();

  compiler::Source source_;
  // The bitcode that `opt` would read. Parsing the same bytes puts values' uses in the same order.
  std::string input_;
  compiler::Linker linker_{Installed().clang, source_};
  compiler::Validator validator_;

  std::mutex mutex_;
  std::map<std::pair<Level, Cost>, int64_t> baselines_;
};

}  // namespace spotter::llvm
