#include "tools/spotter/output/report_rows.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace spotter::cli {

void AddRowsOfWhatRuns(const CrashReport& report, Output& output) {
  // A line break in a stranger's text must not pass for another row.
  const auto add = [&](std::string_view label, std::string_view value) {
    if (!value.empty()) output.AddRow(label, internal::Printable(value));
  };
  const CrashReport::Launch& launch = report.launch();
  add("command", internal::ShellJoin({launch.command().begin(), launch.command().end()}));
  add("directory", launch.directory());
  add("address", launch.address());
  for (const auto& [name, value] :
       std::map<std::string, std::string>(launch.variables().begin(), launch.variables().end())) {
    add("variable", absl::StrCat(name, "=", value));
  }
  for (const std::string& file : launch.log_files()) add("log file", file);

  compiler_gym::Benchmark benchmark = report.episode().benchmark();
  add("benchmark", benchmark.uri());
  if (const size_t bytes = benchmark.program().contents().size(); bytes > 0) {
    add("source", absl::StrCat("the report includes the benchmark's ", bytes, " bytes of source"));
    benchmark.clear_program();
  }
  // The benchmark's remaining fields say how to build and run the program.
  benchmark.clear_uri();
  if (benchmark.ByteSizeLong() > 0) add("it carries", Dump(MessageToJson(benchmark)));

  std::vector<std::string> actions;
  for (const CrashReport::Episode::Entry& entry : report.episode().entries()) {
    if (entry.has_parameter()) {
      add("parameter", absl::StrCat(entry.parameter().key(), "=", entry.parameter().value()));
    } else {
      // An index can only choose among the service's actions. Anything else is shown as it is sent.
      actions.push_back(entry.action().has_int64_value() ? entry.name()
                                                         : Dump(MessageToJson(entry.action())));
    }
  }
  add("actions", JoinActions(actions));
}

std::string JoinActions(const std::vector<std::string>& names) {
  std::string text;
  for (auto name = names.begin(); name != names.end();) {
    const auto end =
        std::find_if(name, names.end(), [&](const std::string& other) { return other != *name; });
    absl::StrAppend(&text, text.empty() ? "" : ",", *name);
    if (end - name > 1) absl::StrAppend(&text, "*", end - name);
    name = end;
  }
  return text;
}

}  // namespace spotter::cli
