#include <algorithm>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/process_table.h"
#include "tests/service/compilers/compiler_test.h"

namespace spotter::test {
namespace {

using ::testing::Contains;
using ::testing::IsSupersetOf;

class GccTest : public CompilerTest {
 protected:
  // On a GCC that notes each compilation, hangs at -fweb, crashes at -ftracer and refuses
  // -fpeel-loops.
  Environment Wrapped(const EpisodeOptions& episodes = {}) {
    const std::string script = absl::StrCat(R"sh(#!/bin/sh
case " $* " in
  *" -fweb "*) sleep 1000 & sleep 1000 ;;
  *" -ftracer "*) kill -SEGV $$ ;;
  *" -fpeel-loops "*) set -- -fnonsense "$@" ;;
  *" -S "*) printf x >>"${0%/*}/compilations" ;;
esac
exec )sh",
                                            Must(Variables()["SPOTTER_GCC"]), " \"$@\"\n");
    Environment environment =
        Must(Make("gcc-v0", {.variables = {{"SPOTTER_GCC", WriteFile("gcc", script)}}}, episodes));
    Must(environment.Reset());
    return environment;
  }

  size_t Compilations() const { return ReadFile(Path("compilations")).value_or("").size(); }
};

INSTANTIATE_TEST_SUITE_P(Versions, GccTest,
                         ::testing::ValuesIn(Versions("gcc-v0", "GCC_VERSIONS", "gcc:conda")));

TEST_P(GccTest, DiscoversItsOptions) {
  const Environment environment = Must(Open());
  const std::vector<std::string> all = ActionNames(environment.spaces().action_space_list(0));
  const std::vector<std::string> unsafe = {"-Ofast",
                                           "-ffast-math",
                                           "-fpack-struct=16",
                                           "-fshort-enums",
                                           "-fno-exceptions",
                                           "-fno-asynchronous-unwind-tables",
                                           "-fno-stack-protector",
                                           "-fwrapv"};
  const std::vector<std::string> safe = {"-O0",
                                         "-Os",
                                         "-fdce",
                                         "-fno-dce",
                                         "-falign-loops",
                                         "-fira-region=mixed",
                                         "--param=max-unroll-times[+1000]"};
  EXPECT_THAT(all, AllOf(IsSupersetOf(unsafe), IsSupersetOf(safe),
                         Contains("--param=max-unroll-times[-1]")));
  EXPECT_THAT(all, Not(Contains(::testing::AnyOf("-fno-align-loops", HasSubstr("live-patching"),
                                                 "-fno-stack-protector-all"))));
  EXPECT_THAT(ActionNames(environment.spaces().action_space_list(1)),
              AllOf(IsSupersetOf(safe), Not(Contains(::testing::AnyOfArray(unsafe)))));
}

TEST_P(GccTest, ReadsTheParametersOfGcc9) {
  const std::string gcc = WriteFile("gcc", R"(#!/bin/sh
case $1 in
  --help=optimize) printf '  -O<number>\n' ;;
  --help=param) cat <<END ;;
The --param option recognizes the following as parameters:
  bounded                     default 1 minimum 0 maximum 1
  unbounded                   default 100 minimum 1 maximum 0
  with-a-name-so-long-that-its-line-breaks default 2 minimum 2 maximum
                              3
END
esac)");
  const Environment environment = Must(Make("gcc-v0", {.variables = {{"SPOTTER_GCC", gcc}}}));
  EXPECT_THAT(ActionNames(environment.action_space()),
              IsSupersetOf({"--param=bounded=0", "--param=bounded=1", "--param=unbounded[+1000]",
                            "--param=with-a-name-so-long-that-its-line-breaks=3"}));
}

TEST_P(GccTest, ObservationsAreThoseOfTheCommandThatItPrints) {
  // __FILE__ and the file's name are in the object.
  Environment environment = Started(
      {.benchmark = Must(BenchmarkFromFile(WriteFile(
           "my dir/a b.c", "#include <assert.h>\nint f(int a) { assert(a); return 7 / a; }\n")))});
  const int64_t before = Number(environment, "obj_size");
  const StepResult step = Must(environment.Multistep(
      {"-Os", "--param=max-unroll-times[+10]", "--param=max-unroll-times[-1]"}));
  EXPECT_EQ(step.reward, before - Number(environment, "obj_size"));
  EXPECT_NE(step.reward, 0);
  EXPECT_GT(Must(environment.Reward("asm_size")), 0);
  EXPECT_TRUE(Must(environment.Step("-Os")).action_had_no_effect);

  const std::string command = Text(environment, "command_line");
  EXPECT_THAT(command, HasSubstr(" -Os --param=max-unroll-times=8 -w -c '"));
  Paste(absl::StrCat(command, " && ", command.substr(0, command.rfind(" -o ")),
                     " -S -o asm.s && md5sum obj.o asm.s >sums"));
  EXPECT_EQ(Must(environment.Observe("obj")).byte_tensor().value(), ReadFile(Path("obj.o")));
  EXPECT_EQ(Text(environment, "asm"), ReadFile(Path("asm.s")));
  EXPECT_EQ(Number(environment, "asm_size"), Text(environment, "asm").size());
  EXPECT_EQ(absl::StrCat(Text(environment, "obj_hash"), "  obj.o\n", Text(environment, "asm_hash"),
                         "  asm.s\n"),
            ReadFile(Path("sums")));
  EXPECT_EQ(json::parse(Text(environment, "instruction_counts"))[".cfi_startproc"], 1);
  EXPECT_THAT(Text(environment, "rtl"), HasSubstr(";; Function f"));
}

TEST_P(GccTest, SafeActionsLeaveTheBenchmarksOwnFlagsAlone) {
  Environment environment =
      Started({.benchmark = Must(BenchmarkFromSource(WriteFile("a.c", "int a;"),
                                                     {"-O2", "-fno-omit-frame-pointer"})),
               .action_space = "safe"});
  EXPECT_TRUE(Must(environment.Step("-fomit-frame-pointer")).action_had_no_effect);
  EXPECT_FALSE(Must(environment.Step("-Os")).action_had_no_effect);
}

TEST_P(GccTest, CompilesOnDemandAndOnceForEachState) {
  Environment environment = Wrapped({.reward_space = ""});
  Must(environment.Multistep({"-O1", "-O2"}));
  Text(environment, "command_line");
  EXPECT_EQ(Compilations(), 0);
  for (const char* name : {"obj_size", "asm_size", "obj_hash", "asm", "instruction_counts"})
    Must(environment.Observe(name));
  Environment fork = Must(environment.Fork());
  Must(fork.Step("-O1"));
  EXPECT_NE(Text(fork, "obj_hash"), Text(environment, "obj_hash"));
  Must(fork.Step("-O2"));
  EXPECT_EQ(Text(fork, "obj_hash"), Text(environment, "obj_hash"));
  EXPECT_EQ(Compilations(), 2);
}

TEST_P(GccTest, ChoicesCanBeSetAndSurviveACrash) {
  Environment environment = Started();
  const Event none = Must(environment.Observe("choices"));
  std::vector<int64_t> choices(none.int64_tensor().value().begin(),
                               none.int64_tensor().value().end());
  EXPECT_THAT(choices, ::testing::Each(-1));
  choices[0] = 2;
  EXPECT_EQ(Must(environment.SendParameter("choices", absl::StrJoin(choices, ","))), "");
  choices[0] = 99;
  EXPECT_THAT(ErrorOf(environment.SendParameter("choices", absl::StrJoin(choices, ","))),
              Is(ServiceError::REJECTED, "choice for -O"));
  EXPECT_THAT(ErrorOf(environment.SendParameter("choices", "1,2")),
              Is(ServiceError::REJECTED, "and not 2"));
  EXPECT_THAT(ErrorOf(environment.SendParameter("timeout", "soon")),
              Is(ServiceError::REJECTED, "whole seconds"));
  kill(environment.pid(), SIGKILL);
  AwaitDeath(environment.pid());
  EXPECT_EQ(Must(environment.Step("-fdce")).recovery, Recovery::kVerified);
  EXPECT_THAT(Text(environment, "command_line"), HasSubstr(" -O2 -fdce "));
}

TEST_P(GccTest, FlagsThatFailCostOnlyTheirStep) {
  Environment environment = Wrapped();
  Must(environment.Step("-O1"));
  const std::string hash = Text(environment, "obj_hash");
  EXPECT_THAT(ErrorOf(environment.Step("-ftracer")),
              Is(ServiceError::REJECTED, "gcc ended by signal 11"));
  EXPECT_THAT(ErrorOf(environment.Step("-fpeel-loops")), Is(ServiceError::REJECTED, "-fnonsense"));
  Must(environment.SendParameter("timeout", "1"));
  EXPECT_THAT(ErrorOf(environment.Step("-fweb")),
              Is(ServiceError::REJECTED, "did not finish in 1s"));
  // They have all let go of their output, and can only be on their way out.
  for (const pid_t pid : internal::ListDescendants(getpid())) {
    if (ReadFile(absl::StrCat("/proc/", pid, "/comm")) == "sleep\n") AwaitDeath(pid);
  }
  Must(environment.SendParameter("timeout", ""));
  EXPECT_EQ(Text(environment, "obj_hash"), hash);
  EXPECT_THAT(environment.actions(), ElementsAre("-O1"));
  EXPECT_EQ(environment.recoveries(), 0);
}

}  // namespace
}  // namespace spotter::test
