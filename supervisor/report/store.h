// Crash reports on disk: STORE/ID/report.json. docs/crashes.md describes the format.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/crash_report.pb.h"

namespace spotter::internal {

inline constexpr int kReportFormatVersion = 1;

struct StoreLimits {
  size_t count = 200;
  uintmax_t bytes = uintmax_t{512} << 20;
  // Reports kept for each FailureKey(), so that one frequent crash cannot evict all the others.
  size_t per_failure = 20;
};

// $XDG_STATE_HOME/spotter/crashes, or its default. Empty if there is no home directory.
std::string StoreDirectory();

// Gives the report its version, id and time, stores it whole or not at all, and drops the oldest
// that are over the limits. Returns its directory. Safe in many threads and processes at once.
absl::StatusOr<std::string> SaveReport(CrashReport report, StoreLimits limits = {});

// Newest first.
std::vector<std::string> ListReportIds();

struct LoadedReport {
  CrashReport report;
  std::string path;
  bool in_own_store = false;
};

// `name` is an id, a report's directory or file, or empty for the newest. Errors are USAGE.
absl::StatusOr<LoadedReport> LoadReport(const std::string& name);

// Pure. An error has no ServiceError, and its message is written to follow the report's path.
absl::StatusOr<CrashReport> ParseReport(std::string_view json);

}  // namespace spotter::internal
