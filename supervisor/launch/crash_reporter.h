#pragma once

#include <set>
#include <string>

#include "proto/crash_report.pb.h"
#include "supervisor/model/call_context.h"
#include "supervisor/model/options.h"

namespace spotter::internal {

// Ends the hint of an error that has a report, and is followed by the report's id.
inline constexpr char kMinimizeAdvice[] =
    "\nFind the fewest actions that cause it: spotter replay --minimize ";

// People attach reports to public bug reports, so no other variable's value is ever stored.
std::set<std::string> HarmlessVariables(const Program& program);

// Stores the crash reports of one service.
class CrashReporter {
 public:
  // `address` is empty for a service that we start.
  CrashReporter(const Program& program, const std::string& address, const ServiceOptions& options);

  void SetVersions(const compiler_gym::GetVersionReply& reply);

  // If the service was at fault, stores a report and adds its path and a hint to `error`. A report
  // that cannot be stored is a warning, and never costs the error.
  void File(ServiceError& error, const CallContext& context = {}) const;

 private:
  bool enabled_;
  CrashReport blank_;
};

}  // namespace spotter::internal
