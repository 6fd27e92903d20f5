// The commands that read crash reports and run nothing.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/report/stack_text.h"
#include "supervisor/report/store.h"
#include "tools/spotter/commands/commands.h"
#include "tools/spotter/output/report_rows.h"

namespace spotter::cli {
namespace {

struct Group {
  std::string key;
  // `error` and `time` come from the group's newest report.
  ServiceError error;
  std::string time;
  std::vector<std::string> ids;
};

}  // namespace

absl::StatusOr<Output> Crashes() {
  Output output;
  output.json = {{"directory", internal::StoreDirectory()},
                 {"groups", Json::array()},
                 {"unreadable", Json::array()}};
  std::vector<Group> groups;
  for (const std::string& id : internal::ListReportIds()) {
    const absl::StatusOr<internal::LoadedReport> loaded = internal::LoadReport(id);
    if (!loaded.ok()) {
      output.json["unreadable"].push_back(id);
      output.AddRow("unreadable", GetServiceError(loaded.status()).summary());
      continue;
    }
    const CrashReport& report = loaded->report;
    const std::string key = internal::FailureKey(report.error());
    auto group = std::ranges::find(groups, key, &Group::key);
    if (group == groups.end()) group = groups.insert(group, {key, report.error(), report.time()});
    group->ids.push_back(id);
  }

  for (const Group& group : groups) {
    const std::string place = internal::StackSignature(group.error.stack());
    output.json["groups"].push_back({{"cause", ServiceError::Cause_Name(group.error.cause())},
                                     {"summary", group.error.summary()},
                                     {"place", place},
                                     {"time", group.time},
                                     {"reports", group.ids}});
    output.AddRow(absl::StrCat(group.ids.size(), group.ids.size() == 1 ? " report" : " reports"),
                  group.error.summary());
    if (!place.empty()) output.AddRow("  in", place);
    output.AddRow("  newest", group.ids.front());
    output.text += "\n";
  }
  output.AddRow("store", absl::StrCat(internal::StoreDirectory(),
                                      output.text.empty() ? " holds no reports" : ""));
  return output;
}

absl::StatusOr<Output> Explain(const Flags& flags) {
  ASSIGN_OR_RETURN(const internal::LoadedReport loaded, internal::LoadReport(flags.report));
  const CrashReport& report = loaded.report;
  Output output;
  output.json = {{"path", loaded.path},
                 {"includes_source", !report.episode().benchmark().program().contents().empty()},
                 {"report", MessageToJson(report)}};

  ServiceError error = report.error();
  error.clear_command();
  output.text = internal::RenderInFull(error) + "\n";
  output.AddRow("report", loaded.path);
  output.AddRow("time", report.time());
  output.AddRow("cause", ServiceError::Cause_Name(error.cause()));
  if (error.has_placement()) output.AddRow("device", DescribePlacement(error.placement()));
  const CrashReport::Versions& versions = report.versions();
  std::vector<std::string> known;
  for (const auto& [name, version] : {std::pair("Spotter", versions.spotter()),
                                      {"service", versions.service()},
                                      {"compiler", versions.compiler()},
                                      {"Linux", versions.kernel()},
                                      {"glibc", versions.libc()}}) {
    if (!version.empty()) known.push_back(absl::StrCat(name, " ", version));
  }
  output.AddRow("versions", absl::StrJoin(known, ", "));
  AddRowsOfWhatRuns(report, output);
  if (!report.launch().withheld_variables().empty()) {
    output.AddRow("withheld",
                  "the values of " + absl::StrJoin(report.launch().withheld_variables(), ", "));
  }
  return output;
}

}  // namespace spotter::cli
