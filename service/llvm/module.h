#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "service/llvm/api.h"

namespace spotter::llvm {

// A module in a context of its own, so that different ones can be used on different threads.
class Module {
 public:
  // From bitcode or text. INVALID_ARGUMENT has LLVM's message, about `name`.
  static absl::StatusOr<std::unique_ptr<Module>> Parse(std::string_view bytes,
                                                       const std::string& name);

  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  ModuleRef get() const { return module_; }

  // `pipeline` is as `opt -passes` takes it.
  absl::Status Run(const std::string& pipeline);

  // The same, and returns whether the module changed, which the C API does not say.
  absl::StatusOr<bool> RunAndCompare(const std::string& pipeline);

  // Written once for each state.
  const std::string& Bitcode();
  std::string Text() const;
  absl::Status Verify() const;

  // A copy on which passes do the same as on this one. UNIMPLEMENTED if there can be none.
  absl::StatusOr<std::unique_ptr<Module>> Copy();

  // LLVMCodeGenOptLevel. No pass of the optimiser runs at either.
  enum CodeQuality { kAsClangO0 = 0, kAsLlc = 2 };
  absl::StatusOr<std::string> Compile(CodeQuality quality);

  void SetSourceName(const std::string& name);
  // Removes the marks of -Oz, which every pipeline obeys.
  void ForgetSizeGoals();

 private:
  explicit Module(std::string name);

  absl::Status FindMachine();
  // The first error that LLVM has reported since the last call, in place of exiting.
  absl::Status TakeDiagnostic();

  const std::string name_;
  const Context context_;
  ModuleRef module_ = nullptr;
  // Null if the module names no target, and then `opt` has none either.
  Machine machine_ = nullptr;
  std::string bitcode_;
  std::string diagnostic_;
};

}  // namespace spotter::llvm
