#include <google/protobuf/json/json.h>
#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "supervisor/report/store.h"

namespace spotter::internal {

absl::StatusOr<CrashReport> ParseReport(std::string_view json) {
  if (json.starts_with("\xff\xfe") || json.starts_with("\xfe\xff")) {
    return absl::DataLossError("has been saved as UTF-16, and must be UTF-8");
  }
  json = absl::StripPrefix(json, "\xef\xbb\xbf");
  // Find the version without parsing, because a newer format may have changed everything else.
  int version = 0;
  if (RE2::PartialMatch(json, R"re("format_version"\s*:\s*(\d{1,9}))re", &version) &&
      version > kReportFormatVersion) {
    return absl::DataLossError(absl::StrCat("has format version ", version,
                                            ", and this Spotter reads up to ", kReportFormatVersion,
                                            ". Update Spotter"));
  }
  CrashReport report;
  google::protobuf::json::ParseOptions options;
  options.ignore_unknown_fields = true;
  if (const absl::Status parsed =
          google::protobuf::json::JsonStringToMessage(json, &report, options);
      !parsed.ok()) {
    return absl::DataLossError(absl::StrCat("is truncated or damaged (", parsed.message(), ")"));
  }
  if (report.format_version() < 1 || report.format_version() > kReportFormatVersion ||
      !report.has_error()) {
    return absl::DataLossError("is not a crash report that this Spotter can read");
  }
  return report;
}

}  // namespace spotter::internal
