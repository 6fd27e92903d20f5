#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "service/llvm/api.h"

namespace spotter::llvm {

// An LLVM module with a context of its own, so that different modules can be used in parallel.
class Module {
 public:
  // Parses bitcode or text. Fails with INVALID_ARGUMENT and LLVM's message, which cites `name`.
  static absl::StatusOr<std::unique_ptr<Module>> Parse(std::string_view bytes,
                                                       const std::string& name);

  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  ModuleRef get() const { return module_; }

  // Runs `pipeline`, which has the syntax of `opt -passes`.
  absl::Status Run(const std::string& pipeline);

  // Runs `pipeline` and returns whether the module changed, which the C API does not report.
  absl::StatusOr<bool> RunAndCompare(const std::string& pipeline);

  // The result is cached until the module changes.
  const std::string& Bitcode();
  std::string Text() const;
  absl::Status Verify() const;

  // Returns a copy on which passes give the same results, or UNIMPLEMENTED if that is impossible.
  absl::StatusOr<std::unique_ptr<Module>> Copy();

  // Values of LLVMCodeGenOptLevel. They affect only code generation: no IR pipeline is run.
  enum CodeQuality { kAsClangO0 = 0, kAsLlc = 2 };
  absl::StatusOr<std::string> Compile(CodeQuality quality);

  void SetSourceName(const std::string& name);
  // Removes `minsize` and `optsize`, which make even default<O3> optimise a function for size.
  void RemoveSizeAttributes();

 private:
  explicit Module(std::string name);

  absl::Status FindMachine();
  // Returns the first error reported since the last call. LLVM's default handler would have exited.
  absl::Status TakeDiagnostic();

  const std::string name_;
  const Context context_;
  ModuleRef module_ = nullptr;
  // Null if the module names no target. `opt` also runs without a target machine in that case.
  Machine machine_ = nullptr;
  std::string bitcode_;
  std::string diagnostic_;
};

}  // namespace spotter::llvm
