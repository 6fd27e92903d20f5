#include "supervisor/error/diagnose_refusal.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/shortage.h"
#include "proto/frame.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/text.h"

namespace spotter::internal {

ServiceError DiagnoseRefusal(ServiceError::Phase phase, std::string_view name,
                             std::string_view method, const absl::Status& answer) {
  const std::string_view message = answer.message();
  // An INVALID_ARGUMENT message may quote the caller's input, so its words prove nothing.
  const bool from_cuda =
      !absl::IsInvalidArgument(answer) && absl::StrContains(message, "CUDA_ERROR_");
  const std::optional<Shortage> shortage =
      absl::IsInvalidArgument(answer) ? std::nullopt : FindShortage(message);
  ServiceError::Cause cause = ServiceError::REJECTED;
  std::string hint;
  if (absl::IsDataLoss(answer) && message.starts_with(frames::kProtocolErrorPrefix)) {
    cause = ServiceError::PROTOCOL;
    hint = "The request was malformed. The fault is the caller's, not the service's.";
  } else if (from_cuda) {
    cause = ServiceError::CUDA_FAILED;
    hint = "`spotter doctor` shows the state of the driver and the GPUs.";
  } else if (shortage) {
    cause = ServiceError::SYSTEM;
    hint = ShortageHint(shortage->error_number);
  } else if (message.starts_with(kHostFaultPrefix)) {
    cause = ServiceError::SYSTEM;
    hint = kInterferenceHint;
  } else if (absl::StrContains(message, ".text size cost: execve failed")) {
    hint =
        "CompilerGym's LLVM service runs clang and llvm-size from "
        "~/.local/share/compiler_gym/llvm-v0/bin, "
        "or $COMPILER_GYM_SITE_DATA/llvm-v0/bin. Link your own there.";
  }
  const std::string_view headline =
      shortage && !from_cuda ? shortage->line : message.substr(0, message.find('\n'));
  ServiceError error = NewError(
      phase, cause,
      absl::StrCat(name, from_cuda || cause == ServiceError::SYSTEM ? " failed " : " refused ",
                   method, " (", absl::StatusCodeToString(answer.code()), ": ",
                   Abbreviate(headline, 300), ")"),
      hint);
  error.set_status_code(answer.raw_code());
  error.set_status_message(Abbreviate(message, 65536));
  return error;
}

}  // namespace spotter::internal
