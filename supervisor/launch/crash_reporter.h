#pragma once

#include <set>
#include <string>

#include "proto/crash_report.pb.h"
#include "supervisor/model/call_context.h"
#include "supervisor/model/options.h"

namespace spotter::internal {

// The advice that ends the hint of an error with a report. The report's id follows it.
inline constexpr char kMinimizeAdvice[] =
    "\nFind the fewest actions that cause it: spotter replay --minimize ";

// Returns the variables whose values a report may store. People attach reports to public bugs.
std::set<std::string> HarmlessVariables(const Program& program);

// Stores the crash reports of one service.
class CrashReporter {
 public:
  // `address` is empty for a service that we start.
  CrashReporter(const Program& program, const std::string& address, const ServiceOptions& options);

  void SetVersions(const compiler_gym::GetVersionReply& reply);

  // If the service was at fault, stores a report and adds its path and a hint to `error`. If the
  // report cannot be stored, it logs a warning and leaves `error` as it was.
  void File(ServiceError& error, const CallContext& context = {}) const;

 private:
  bool enabled_;
  CrashReport blank_;
};

}  // namespace spotter::internal
