#pragma once

#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "base/io.h"
#include "tests/support/clean_test.h"

namespace spotter::test {

using nlohmann::json;

// Runs the real command.
class CommandTest : public CleanTest {
 protected:
  // `line` is split at spaces.
  Process Start(const std::string& line, const VariableChanges& variables = {}) const {
    std::vector<std::string> command = absl::StrSplit(line, ' ', absl::SkipEmpty());
    // Into a file, since a Process keeps only the end of the output.
    command.insert(command.begin(), {"sh", "-c", R"(exec "$@" >"$0")", Path("stdout"),
                                     Runfile("tools/spotter/spotter")});
    return Must(
        Process::Start({.command = command, .variables = variables, .directory = Runfile("")}));
  }

  ProcessExit Finish(Process process) const {
    ProcessExit exit = Must(process.Wait(absl::InfiniteDuration()));
    exit.stdout_tail = Must(ReadFile(Path("stdout")));
    return exit;
  }

  ProcessExit Spotter(const std::string& line, const VariableChanges& variables = {}) const {
    return Finish(Start(line, variables));
  }

  json Json(const std::string& line, const VariableChanges& variables = {},
            int exit_code = 0) const {
    const ProcessExit exit = Spotter(line, variables);
    EXPECT_EQ(exit.exit_code, exit_code) << exit.stdout_tail << exit.stderr_tail;
    return json::parse(exit.stdout_tail);
  }
};

}  // namespace spotter::test
