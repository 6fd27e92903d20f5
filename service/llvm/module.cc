#include "service/llvm/module.h"

#include <utility>

#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "service/llvm/features.h"
#include "service/llvm/restore.h"

namespace spotter::llvm {
namespace {

// Values of LLVM's own enumerations.
constexpr int kErrorSeverity = 0;
constexpr int kReturnStatus = 2;
constexpr int kDefaultRelocation = 0;
constexpr int kPositionIndependent = 2;
constexpr int kObjectFile = 1;
constexpr int kWholeFunction = -1;

// From this version on, `opt` infers the data layout of a module that names only its target.
constexpr int kFirstToInferLayout = 18;

Machine NewMachine(const std::string& triple, int quality, int relocation) {
  Target target = nullptr;
  char* message = nullptr;
  const bool unknown = Llvm().GetTargetFromTriple(triple.c_str(), &target, &message);
  TakeMessage(message);
  return unknown
             ? nullptr
             : Llvm().CreateTargetMachine(target, triple.c_str(), "", "", quality, relocation, 0);
}

std::string TakeBuffer(Buffer buffer) {
  std::string bytes(Llvm().GetBufferStart(buffer), Llvm().GetBufferSize(buffer));
  Llvm().DisposeMemoryBuffer(buffer);
  return bytes;
}

}  // namespace

Module::Module(std::string name) : name_(std::move(name)), context_(Llvm().ContextCreate()) {
  const auto note = [](Diagnostic diagnostic, void* self) {
    std::string& first = static_cast<Module*>(self)->diagnostic_;
    if (first.empty() && Llvm().GetDiagInfoSeverity(diagnostic) == kErrorSeverity)
      first = TakeMessage(Llvm().GetDiagInfoDescription(diagnostic));
  };
  Llvm().ContextSetDiagnosticHandler(context_, note, this);
}

Module::~Module() {
  if (machine_) Llvm().DisposeTargetMachine(machine_);
  // Disposing of the context frees the module too.
  Llvm().ContextDispose(context_);
}

absl::StatusOr<std::unique_ptr<Module>> Module::Parse(std::string_view bytes,
                                                      const std::string& name) {
  const Api& api = Llvm();
  std::unique_ptr<Module> module(new Module(name));
  bytes = absl::StripPrefix(bytes, "\xef\xbb\xbf");
  // Discard value names: passes number new names from a counter that a copy cannot inherit, so a
  // copy would diverge. Textual IR keeps its names, because it cannot be parsed without them.
  api.ContextSetDiscardValueNames(module->context_, bytes.starts_with("BC\xc0\xde"));
  Buffer buffer =
      api.CreateMemoryBufferWithMemoryRangeCopy(bytes.data(), bytes.size(), name.c_str());
  char* message = nullptr;
  const auto parse = api.ParseIRInContext2 ? api.ParseIRInContext2 : api.ParseIRInContext;
  const bool failed = parse(module->context_, buffer, &module->module_, &message);
  if (api.ParseIRInContext2) api.DisposeMemoryBuffer(buffer);
  if (failed) return absl::InvalidArgumentError(TakeMessage(message));
  RETURN_IF_ERROR(module->FindMachine());
  return module;
}

absl::Status Module::FindMachine() {
  const Api& api = Llvm();
  const std::string triple = api.GetTarget(module_);
  if (triple.empty()) return absl::OkStatus();
  machine_ = NewMachine(triple, kAsClangO0, kDefaultRelocation);
  // Without a target machine passes would still run, but their results would differ from `opt`'s.
  if (!machine_) return absl::InvalidArgumentError("this LLVM has no target for " + triple);
  if (*api.GetDataLayoutStr(module_) == '\0' && Installed().major >= kFirstToInferLayout) {
    Layout layout = api.CreateTargetDataLayout(machine_);
    api.SetModuleDataLayout(module_, layout);
    api.DisposeTargetData(layout);
  }
  return absl::OkStatus();
}

void Module::RemoveSizeAttributes() {
  const Api& api = Llvm();
  bitcode_.clear();
  for (const std::string_view name : {"minsize", "optsize"}) {
    const unsigned kind = api.GetEnumAttributeKindForName(name.data(), name.size());
    for (Value function = api.GetFirstFunction(module_); function;
         function = api.GetNextFunction(function))
      api.RemoveEnumAttributeAtIndex(function, kWholeFunction, kind);
  }
}

absl::Status Module::Run(const std::string& pipeline) {
  const Api& api = Llvm();
  bitcode_.clear();
  PassOptions options = api.CreatePassBuilderOptions();
  Error error = api.RunPasses(module_, pipeline.c_str(), machine_, options);
  api.DisposePassBuilderOptions(options);
  if (!error) return TakeDiagnostic();
  char* message = api.GetErrorMessage(error);
  absl::Status status = absl::InvalidArgumentError(message);
  api.DisposeErrorMessage(message);
  return status;
}

const std::string& Module::Bitcode() {
  if (bitcode_.empty()) bitcode_ = TakeBuffer(Llvm().WriteBitcodeToMemoryBuffer(module_));
  return bitcode_;
}

std::string Module::Text() const { return TakeMessage(Llvm().PrintModuleToString(module_)); }

absl::Status Module::Verify() const {
  char* message = nullptr;
  const bool broken = Llvm().VerifyModule(module_, kReturnStatus, &message);
  const std::string text = TakeMessage(message);
  return broken ? absl::InvalidArgumentError("the module is not valid: " + text) : absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Module>> Module::Copy() {
  std::unique_ptr<Module> copy = Parse(Bitcode(), name_).value_or(nullptr);
  if (copy && RestoreUseOrder(module_, copy->module_)) {
    RestoreIntrinsicAttributes(module_, copy->module_, copy->context_);
    // A copy with different bitcode would give other state digests than a replay of the episode.
    if (copy->Bitcode() == Bitcode()) return copy;
  }
  return absl::UnimplementedError("this module does not come back the same from its bitcode");
}

absl::StatusOr<bool> Module::RunAndCompare(const std::string& pipeline) {
  const std::string before = Bitcode();
  const std::vector<int64_t> counts = InstCount(module_);
  RETURN_IF_ERROR(Run(pipeline));
  if (Bitcode() == before) return false;
  if (Bitcode().size() <= before.size() || InstCount(module_) != counts) return true;

  // Bitcode also grows when a pass merely looks up a new kind of metadata, so rule that out.
  ASSIGN_OR_RETURN(const std::unique_ptr<Module> older, Parse(before, name_));
  ASSIGN_OR_RETURN(const std::unique_ptr<Module> newer, Parse(Bitcode(), name_));
  const auto count_kinds = [](const Module& module) {
    return Llvm().GetMDKindIDInContext(module.context_, "?", 1);
  };
  return count_kinds(*older) == count_kinds(*newer) || older->Text() != newer->Text();
}

absl::StatusOr<std::string> Module::Compile(CodeQuality quality) {
  const Api& api = Llvm();
  // The code generator changes its module, and may crash on one that is broken.
  RETURN_IF_ERROR(Verify());
  ASSIGN_OR_RETURN(const std::unique_ptr<Module> spare, Parse(Bitcode(), name_));
  std::string triple = api.GetTarget(module_);
  if (triple.empty()) triple = TakeMessage(api.GetDefaultTargetTriple());
  const std::unique_ptr<OpaqueMachine, void (*)(Machine)> machine(
      NewMachine(triple, quality, kPositionIndependent), api.DisposeTargetMachine);
  if (!machine) return absl::FailedPreconditionError("this LLVM has no target for " + triple);
  char* message = nullptr;
  Buffer buffer = nullptr;
  const bool failed = api.TargetMachineEmitToMemoryBuffer(machine.get(), spare->module_,
                                                          kObjectFile, &message, &buffer);
  std::string object = buffer ? TakeBuffer(buffer) : "";
  if (failed) return absl::InternalError(TakeMessage(message));
  RETURN_IF_ERROR(spare->TakeDiagnostic());
  return object;
}

void Module::SetSourceName(const std::string& name) {
  bitcode_.clear();
  Llvm().SetSourceFileName(module_, name.data(), name.size());
}

absl::Status Module::TakeDiagnostic() {
  return diagnostic_.empty() ? absl::OkStatus()
                             : absl::InternalError(std::exchange(diagnostic_, ""));
}

}  // namespace spotter::llvm
