#pragma once

#include <set>
#include <string>

#include "proto/crash_report.pb.h"
#include "supervisor/model/call_context.h"
#include "supervisor/model/options.h"

namespace spotter::internal {

// The advice that ends the hint of an error with a report. The report's id follows each line.
inline constexpr char kMinimizeAdvice[] =
    "\nFind the fewest actions that cause it: spotter replay --minimize ";
inline constexpr char kReduceAdvice[] =
    "\nTurn it into a bug report for the compiler: spotter reduce --output bug ";

// Returns the variables whose values a report may store. People attach reports to public bugs.
std::set<std::string> HarmlessVariables(const Program& program);

// Whether the error is of a kind that `spotter reduce` can work on: a crash or a hang in a call.
bool IsCrashOrHang(const ServiceError& error);

// Stores the crash reports of one service.
class CrashReporter {
 public:
  // `address` is empty for a service that we start.
  CrashReporter(const Program& program, const std::string& address, const ServiceOptions& options);

  // Notes what the service said of itself once it had started.
  void Describe(const compiler_gym::GetVersionReply& version,
                const compiler_gym::GetSpacesReply& spaces);

  // If the service was at fault, stores a report and adds its path and a hint to `error`. If the
  // report cannot be stored, it logs a warning and leaves `error` as it was.
  void File(ServiceError& error, const CallContext& context = {}) const;

 private:
  bool enabled_;
  // The service runs a compiler that people can also run by hand.
  bool has_stock_compiler_ = false;
  CrashReport blank_;
};

}  // namespace spotter::internal
