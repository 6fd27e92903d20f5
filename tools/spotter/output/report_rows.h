// The parts of a crash report that both explain and replay show.

#pragma once

#include <string>
#include <vector>

#include "proto/crash_report.pb.h"
#include "tools/spotter/commands/commands.h"

namespace spotter::cli {

// Adds rows that show, in full, everything in the report that a replay would run or send.
void AddRowsOfWhatRuns(const CrashReport& report, Output& output);

// Joins the names in the form that --actions takes, such as "a,b*3".
std::string JoinActions(const std::vector<std::string>& names);

}  // namespace spotter::cli
