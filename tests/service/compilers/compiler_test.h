#pragma once

#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "tests/tools/spotter/command_fixture.h"

namespace spotter::test {

// An environment's id, and the compiler that it is told to use.
struct Toolchain {
  std::string id;
  std::string compiler;

  friend std::ostream& operator<<(std::ostream& out, const Toolchain& toolchain) {
    return out << toolchain.id << " " << toolchain.compiler;
  }
};

// Returns the usual versions of a compiler, or those that the variable lists, with colons between.
inline std::vector<Toolchain> Versions(const std::string& id, const char* variable,
                                       const char* usual) {
  std::vector<Toolchain> toolchains;
  for (const std::string_view compiler :
       absl::StrSplit(getenv(variable) ? getenv(variable) : usual, ':'))
    toolchains.push_back({id, std::string(compiler)});
  return toolchains;
}

inline std::vector<Toolchain> OneOfEach() { return {{"gcc-v0", "gcc"}, {"llvm-v0", "19"}}; }

class CompilerTest : public CommandTest, public ::testing::WithParamInterface<Toolchain> {
 protected:
  void SetUp() override {
    const absl::StatusOr<Environment> environment = Open();
    const ServiceError error = GetServiceError(environment.status());
    const bool missing = error.cause() == ServiceError::PROGRAM_NOT_FOUND ||
                         error.cause() == ServiceError::MISSING_LIBRARY;
    // CI installs them all, and so must skip none.
    if (missing && !getenv("SPOTTER_TEST_EVERY_COMPILER")) GTEST_SKIP() << error.summary();
    Must(environment.status());
  }

  static bool OnGcc() { return GetParam().id == "gcc-v0"; }

  // "conda" stands for the GCC that builds Spotter.
  static VariableChanges Variables() {
    const std::string& compiler = GetParam().compiler;
    return {{GetParam().id == "gcc-v0" ? "SPOTTER_GCC" : "SPOTTER_LLVM",
             compiler != "conda" ? compiler
                                 : Must(ReadFile(Runfile("../conda/prefix.txt"))) +
                                       "/bin/x86_64-conda-linux-gnu-gcc"}};
  }

  static absl::StatusOr<Environment> Open(const EpisodeOptions& episodes = {}) {
    return Make(GetParam().id, {.variables = Variables()}, episodes);
  }

  static Environment Started(const EpisodeOptions& episodes = {}) {
    Environment environment = Must(Open(episodes));
    Must(environment.Reset());
    return environment;
  }

  static int64_t Number(Environment& environment, const std::string& name) {
    return Must(environment.Observe(name)).int64_value();
  }
  static std::string Text(Environment& environment, const std::string& name) {
    return Must(environment.Observe(name)).string_value();
  }

  // Runs a line that Spotter printed for a person, as that person would.
  void Paste(const std::string& line) const {
    const ProcessExit exit =
        Must(Must(Process::Start({.command = {"sh", "-c", line}, .directory = Path("")}))
                 .Wait(absl::InfiniteDuration()));
    EXPECT_EQ(exit.exit_code, 0) << line << "\n" << exit.stderr_tail;
  }

  // A built-in program, as a file of the user's own.
  Benchmark OwnCopyOf(const std::string& program, const std::string& name) const {
    Environment environment =
        Started({.benchmark = BenchmarkFromUri("builtin-v0/" + program), .reward_space = ""});
    return Must(BenchmarkFromFile(WriteFile(name, Text(environment, "source"))));
  }
};

}  // namespace spotter::test
