// What the command prints of a job, and what Python shows of it.

#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tasks/arguments.h"
#include "tasks/check/check.h"
#include "tasks/doctor/doctor.h"
#include "tasks/reduce/reduce.h"
#include "tasks/summary/json.h"

namespace spotter::tasks {

struct Summary {
  // Adds to `rows`, and to `text` with the label in a column and control characters escaped.
  void AddRow(std::string_view label, std::string_view value);

  Json json = Json::object();
  std::string text;
  std::vector<std::pair<std::string, std::string>> rows;
  // A failure that came after there was something worth printing.
  absl::Status late_error;
};

// `spotter` is what the user types to run the command.
Summary Summarize(const TuneResult& result, const Arguments& arguments, const std::string& spotter);
Summary Summarize(const Checkup& checkup);
Summary Summarize(const CheckResult& result);
Summary Summarize(const ReduceResult& result);

// Returns text such as "CPU, 8 threads".
std::string DescribePlacement(const Placement& placement);

}  // namespace spotter::tasks
