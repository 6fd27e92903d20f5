// The parts of a crash report that both explain and replay show.

#pragma once

#include <string>
#include <vector>

#include "proto/crash_report.pb.h"
#include "tools/spotter/commands/commands.h"

namespace spotter::cli {

// Everything in the report that a replay would run or send, in full.
void AddRowsOfWhatRuns(const CrashReport& report, Output& output);

// As --actions takes them: "a,b*3".
std::string JoinActions(const std::vector<std::string>& names);

}  // namespace spotter::cli
