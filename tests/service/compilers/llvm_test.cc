// LLVM_STEPS and LLVM_FILE make the random tests as long as one likes, on any program.

#include <algorithm>
#include <csignal>
#include <iostream>
#include <map>
#include <random>
#include <set>

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "tests/service/compilers/compiler_test.h"

namespace spotter::test {
namespace {

using ::testing::Contains;
using ::testing::DoubleEq;

class LlvmTest : public CompilerTest {
 protected:
  static int Steps(int usual) { return CountFromEnvironment("LLVM_STEPS", usual); }
  Benchmark Subject() const {
    return getenv("LLVM_FILE") ? Must(BenchmarkFromFile(getenv("LLVM_FILE")))
                               : OwnCopyOf("calculator", "a b.c");
  }

  static int Major(const Environment& environment) {
    int major = 0;
    RE2::PartialMatch(environment.compiler_version(), R"(LLVM (\d+))", &major);
    return major;
  }

  // conda-forge has LLVM 23 without its tools.
  static bool HasOpt(const Environment& environment) {
    return !absl::StrContains(environment.compiler_version(), "and no opt");
  }

  // The clang that the service uses.
  static std::string Clang(Environment& environment) {
    const std::string words = Must(environment.SendParameter("spotter.compiler", ""));
    return words.substr(0, words.find('\n'));
  }

  std::vector<Action> Draw(const Environment& environment, int count) {
    std::vector<Action> actions;
    while (count-- > 0)
      actions.emplace_back(random_() % Must(CountActions(environment.action_space())));
    return actions;
  }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)
};

INSTANTIATE_TEST_SUITE_P(Versions, LlvmTest,
                         ::testing::ValuesIn(Versions("llvm-v0", "LLVM_VERSIONS", "14:19:22")));

TEST_P(LlvmTest, TakesEveryPassUnderItsNameAndItsOldFlag) {
  Environment environment = Started({.action_space = "PassesAll"});
  const std::vector<std::string> names = ActionNames(environment.action_space());
  EXPECT_EQ(names.size(), 118 - (Major(environment) >= 19) - (Major(environment) >= 23));
  for (const std::string& name : names) {
    Must(environment.Reset());
    Must(environment.Multistep({"mem2reg", name}));
  }
  Must(environment.Reset());
  Must(environment.Multistep({"-mem2reg", "-functionattrs", "-early-cse-memssa", "lowerswitch"}));
  EXPECT_THAT(environment.actions(),
              ElementsAre("mem2reg", "function-attrs", "early-cse<memssa>", "lower-switch"));
  EXPECT_THAT(ErrorOf(environment.Step("-barrier")), Is(ServiceError::USAGE, "-barrier"));
}

TEST_P(LlvmTest, VectorCombineIsWithheldWhereItReadsABitAsAByte) {
  const Benchmark bits = Must(BenchmarkFromFile(WriteFile("bits.ll", R"(
target triple = "x86_64-unknown-linux-gnu"
define i1 @second(<8 x i1>* %address) {
  %bits = load <8 x i1>, <8 x i1>* %address
  %bit = extractelement <8 x i1> %bits, i64 1
  ret i1 %bit
})")));
  Environment everything = Started({.benchmark = bits, .action_space = "everything"});
  Must(everything.Step("vector-combine"));
  const bool is_broken = absl::StrContains(Text(everything, "Ir"), "load i1");
  Environment safe = Started({.benchmark = bits, .action_space = "safe"});
  EXPECT_THAT(ActionNames(safe.action_space()),
              Contains(is_broken ? "no-op<vector-combine>" : "vector-combine"));
  EXPECT_TRUE(Must(safe.Step("vector-combine")).action_had_no_effect);
}

TEST_P(LlvmTest, CppOfSeveralFilesValidatesBeforeInliningAndIsLinkedAsLlvmLinkDoes) {
  const std::vector<std::string> files = {WriteFile("main.cc", R"(
#include <cstdio>
#include <string>
std::string Twice(const std::string& text);
int main() { std::puts(Twice(std::string("ab")).c_str()); })"),
                                          WriteFile("twice.cc", R"(
#include <string>
std::string Twice(const std::string& text) { return text + text; })")};
  Environment environment = Started({.benchmark = Must(BenchmarkFromSources(files))});
  Must(environment.Step("mem2reg"));
  EXPECT_THAT(Text(environment, "validation"), ::testing::StartsWith("PASS"));
  if (!HasOpt(environment)) return;

  const auto functions = [&] {
    std::vector<std::string> lines = absl::StrSplit(Text(environment, "Ir"), '\n');
    std::erase_if(lines, [](const std::string& line) { return !line.starts_with("define"); });
    for (std::string& line : lines) RE2::PartialMatch(std::string(line), R"(@(\w+))", &line);
    return lines;
  };
  const std::vector<std::string> ours = functions();
  Paste(Text(environment, "command_line"));
  Must(environment.Reset({.benchmark = Must(BenchmarkFromFile(Path("output.bc")))}));
  EXPECT_EQ(functions(), ours);
}

TEST_P(LlvmTest, CountsFeaturesOfText) {
  Environment environment =
      Started({.benchmark = Must(BenchmarkFromFile(WriteFile("A.LL",
                                                             "\xef\xbb\xbf"
                                                             "declare i64 @g()\r\n"
                                                             R"(
define i32 @f(i32 %a) {
entry:
  switch i32 %a, label %end [ i32 1, label %one  i32 7, label %end ]
one:
  %r = call i64 @g()
  %t = trunc i64 %r to i32
  %s = add i32 %t, 1
  br label %end
end:
  %p = phi i32 [ 0, %entry ], [ 0, %entry ], [ %s, %one ]
  ret i32 %p
})")))});
  EXPECT_EQ(absl::StrJoin(Must(environment.Observe("Autophase")).int64_tensor().value(), ""),
            "01110100001102111245022110100030110000001100000100371231");
  const Event counts = Must(environment.Observe("InstCount"));
  EXPECT_THAT(absl::StrJoin(counts.int64_tensor().value(), ""), StartsWith("7321110000000001"));
  EXPECT_GT(Number(environment, "ObjectTextSizeBytes"), 0);
  EXPECT_FALSE(Must(environment.Observe("IsBuildable")).boolean_value());
  EXPECT_FALSE(Must(environment.Observe("IsRunnable")).boolean_value());
  EXPECT_THAT(Must(environment.Observe("Runtime")).double_tensor().value(), IsEmpty());
  EXPECT_THAT(ErrorOf(environment.Reset(
                  {.benchmark = Must(BenchmarkFromFile(WriteFile(
                       "b.ll", "define i32 @f() {\n  %a = add i32 %a, 1\n  ret i32 %a\n}")))})),
              Is(ServiceError::REJECTED, "not valid"));
}

TEST_P(LlvmTest, TakesIrForOtherTargetsThatItKnows) {
  const auto aimed_at = [&](const std::string& triple) {
    return EpisodeOptions{
        .benchmark = Must(BenchmarkFromFile(WriteFile(
            "a.ll", "target triple = \"" + triple + "\"\ndefine void @f() {\n ret void\n}")))};
  };
  Environment environment = Started(aimed_at("aarch64-unknown-linux-gnu"));
  EXPECT_EQ(Number(environment, "code_size"), 4);
  EXPECT_THAT(ErrorOf(environment.Reset(aimed_at("kalimba-unknown-unknown"))),
              Is(ServiceError::REJECTED, "no target"));
}

TEST_P(LlvmTest, RewardsAreScaledByTheirBaselines) {
  Environment environment = Must(Make("llvm-autophase-ic-v0", {.variables = Variables()}));
  EXPECT_EQ(Must(environment.Reset()).int64_tensor().value_size(), 56);
  const auto unoptimised = static_cast<double>(Number(environment, "IrInstructionCountO0"));
  EXPECT_EQ(Must(environment.SendParameter("llvm.apply_baseline_optimizations", "-Oz")), "1");
  EXPECT_THAT(Must(environment.Step("instnamer")).reward, DoubleEq(1));
  const double saved =
      unoptimised - static_cast<double>(Number(environment, "IrInstructionCountOz"));
  EXPECT_EQ(Must(environment.Reward("IrInstructionCount")), saved);
  EXPECT_THAT(Must(environment.Reward("IrInstructionCountNorm")), DoubleEq(saved / unoptimised));
  EXPECT_THAT(Must(environment.Reward("ObjectTextSizeOz")), DoubleEq(1));

  // It unrolls and inlines, unless functions are still marked for size.
  EXPECT_GT(Number(environment, "IrInstructionCountO3"),
            Number(environment, "IrInstructionCountOz") * 5 / 4);
  Must(environment.SendParameter("llvm.set_runtimes_per_observation_count", "3"));
  EXPECT_THAT(Must(environment.Observe("Runtime")).double_tensor().value(),
              AllOf(::testing::SizeIs(3), ::testing::Each(::testing::Gt(0))));
}

TEST_P(LlvmTest, EachBaselineEarnsExactlyOne) {
  Environment environment =
      Must(Make("llvm-codesize-v0", {.variables = Variables()}, {.action_space = "everything"}));
  for (const std::string name : {"crc", "queens"}) {
    Must(environment.Reset({.benchmark = BenchmarkFromUri("builtin-v0/" + name)}));
    EXPECT_EQ(Must(environment.Step("default<Oz>")).reward, 1);
    EXPECT_EQ(Must(environment.Reward("IrInstructionCountOz")), 1);
  }
  Must(environment.Reset({.benchmark = Subject()}));
  Must(environment.SendParameter("llvm.apply_baseline_optimizations", "-O3"));
  EXPECT_EQ(Number(environment, "IrInstructionCount"), Number(environment, "IrInstructionCountO3"));
  if (!HasOpt(environment)) return;
  Paste(Text(environment, "command_line"));
  Environment built = Started({.benchmark = Must(BenchmarkFromFile(Path("output.bc")))});
  EXPECT_EQ(Number(built, "IrInstructionCount"), Number(environment, "IrInstructionCountO3"));
}

TEST_P(LlvmTest, BitcodeFromAPlainClangIsOptimisedAndItsDebugInformationIgnored) {
  Environment environment = Started();
  WriteFile("a.c", "static int F(int a) { return 2 * a; } int G(int a) { return F(a) + 1; }");
  const auto features_after_passes = [&](const std::string& flags) {
    Paste(absl::StrCat(Clang(environment), " -c -emit-llvm a.c ", flags));
    Must(environment.Reset({.benchmark = Must(BenchmarkFromFile(Path("a.bc")))}));
    Must(environment.Multistep({"mem2reg", "inline"}));
    EXPECT_EQ(Number(environment, "IrInstructionCount"), 3) << flags;
    return absl::StrJoin(Must(environment.Observe("Autophase")).int64_tensor().value(), " ");
  };
  const std::string plain = features_after_passes("");
  EXPECT_EQ(features_after_passes("--target=x86_64-apple-macos"), plain);
  EXPECT_THAT(Text(environment, "Ir"), Not(HasSubstr("%a")));
  EXPECT_EQ(features_after_passes("-g"), plain);
  if (!HasOpt(environment)) return;
  Paste(Text(environment, "command_line"));
  Must(environment.Reset({.benchmark = Must(BenchmarkFromFile(Path("output.bc")))}));
  EXPECT_EQ(Number(environment, "IrInstructionCount"), 3);
}

TEST_P(LlvmTest, TakesAWholePipelineAsText) {
  Environment environment = Started({.action_space = "pipeline"});
  EXPECT_GT(Must(environment.Step("function(sroa, instcombine,gvn)")).reward, 0);
  EXPECT_TRUE(Must(environment.Step("function(sroa)")).action_had_no_effect);
  Must(environment.Multistep({"sroa,globaldce,licm", "function(licm,dce)"}));
  const std::string before = Text(environment, "IrSha1");
  EXPECT_THAT(ErrorOf(environment.Step("function(sroa,gnv)")), Is(ServiceError::REJECTED, "gnv"));
  EXPECT_THAT(ErrorOf(environment.Step("function(dot-cfg)")),
              Is(ServiceError::REJECTED, "write a file"));
  EXPECT_EQ(Text(environment, "IrSha1"), before);
  const json run = Json(
      "run llvm-ic-v0 --json --action-space pipeline --actions default<Oz> --actions "
      "function(dce,adce)",
      Variables());
  EXPECT_THAT(run["actions"], ElementsAre("default<Oz>", "function(dce,adce)"));
  EXPECT_GE(run["reward"], 1);
}

TEST_P(LlvmTest, OptimisingForSpeedLeavesNoMarkForSizeEvenAfterAKill) {
  EnvironmentSpec spec = Must(OptimizeForSpeed(Must(FindEnvironment("llvm-v0"))));
  Environment environment = Must(Make(spec, {.variables = Variables()}, {.reward_space = ""}));
  Must(environment.Reset());
  Must(environment.Step("mem2reg"));
  const std::string ir = Text(environment, "Ir");
  EXPECT_THAT(ir, Not(HasSubstr("minsize")));
  kill(environment.pid(), SIGKILL);
  EXPECT_EQ(Text(environment, "Ir"), ir);
  EXPECT_THAT(Text(environment, "command_line"), AllOf(HasSubstr(" -O3 "), HasSubstr("mem2reg")));
}

TEST_P(LlvmTest, WhatWasShownStaysTrueAfterAKill) {
  Environment environment = Started({.benchmark = Subject(), .observation_space = "Autophase"});
  for (int round = 0; round < Steps(200) / 50; ++round) {
    Event shown;
    for (const Action& action : Draw(environment, 50))
      shown = Must(environment.Step(action)).observation;
    const bool exact = round % 2 == 1;
    const std::string hash = exact ? Text(environment, "IrSha1") : "";
    kill(environment.pid(), SIGKILL);
    EXPECT_EQ(Must(environment.Observe("Autophase")).SerializeAsString(),
              shown.SerializeAsString());
    if (!exact) continue;
    EXPECT_EQ(Text(environment, "IrSha1"), hash);
    EXPECT_THAT(warnings().back(), HasSubstr("from a checkpoint"));
  }
  EXPECT_EQ(environment.recoveries(), Steps(200) / 50);
}

TEST_P(LlvmTest, RefusesAnLlvmWhoseOpcodesItWouldMiscount) {
  const Environment environment = Started();
  std::string library;
  RE2::PartialMatch(environment.compiler_version(), ", at (.*?), with", &library);
  // The stand-in for a later LLVM has renumbered its opcodes, and takes all else from the real one.
  const std::string later = Compile("libLLVM-99.so.c", R"(
void LLVMGetVersion(unsigned* major, unsigned* minor, unsigned* patch) { *major = 99; }
int LLVMGetInstructionOpcode(void* instruction) { return 200; })",
                                    {"-shared", "-fPIC", "-Wl,--no-as-needed", library,
                                     "-Wl,-rpath," + library.substr(0, library.rfind('/'))});
  const ServiceError error = ErrorOf(Make("llvm-v0", {.variables = {{"SPOTTER_LLVM", later}}}));
  EXPECT_THAT(error, Is(ServiceError::MISSING_LIBRARY, "with LLVM 99, InstCount would be wrong"));
  EXPECT_THAT(error.hint(), HasSubstr("from 14 to 23"));
}

TEST_P(LlvmTest, NoEffectIsTruthful) {
  Environment environment = Started(
      {.benchmark = Subject(), .action_space = "everything", .observation_space = "IrSha1"});
  std::set<std::string> liars;
  for (int episode = 0; episode < Steps(400) / 50; ++episode) {
    std::string before = Must(environment.Reset()).string_value();
    for (const Action& action : Draw(environment, 50)) {
      const absl::StatusOr<StepResult> step = environment.Step(action);
      if (!step.ok()) break;
      const std::string& after = step->observation.string_value();
      if (step->action_had_no_effect != (std::exchange(before, after) == after))
        liars.insert(environment.actions().back());
    }
  }
  EXPECT_THAT(liars, IsEmpty());
}

// LLVM itself sometimes orders things by their addresses, so a replay is the control.
TEST_P(LlvmTest, ForksAndThePrintedCommandGiveWhatTheParentDoes) {
  Environment parent = Started({.benchmark = Subject(), .reward_space = ""});
  Environment reader = Started({.reward_space = ""});
  // Less the comments, which name the file and show the order of uses.
  const auto body = [](Environment& environment) {
    std::string ir = Text(environment, "Ir");
    RE2::GlobalReplace(&ir, "(?:; preds|; ModuleID|source_filename) = .*", "");
    return ir;
  };
  // The short form keeps to passes that never do that.
  const std::vector<Action> steady = {"mem2reg",     "sroa",    "instcombine",    "simplifycfg",
                                      "gvn",         "inline",  "jump-threading", "loop-rotate",
                                      "licm",        "reg2mem", "inferattrs",     "reassociate",
                                      "lower-switch"};
  const auto draw = [&] {
    std::vector<Action> actions = Draw(parent, 40);
    if (!getenv("LLVM_STEPS"))
      std::ranges::generate(actions, [&] { return steady[random_() % steady.size()]; });
    return actions;
  };
  std::map<std::string, int> counts;
  const int trials = Steps(320) / 80;
  for (int trial = 0; trial < trials; ++trial) {
    const std::vector<Action> first = draw();
    const std::vector<Action> second = draw();
    const absl::Status status = [&] {
      Must(parent.Reset());
      RETURN_IF_ERROR(parent.Multistep(first).status());
      ASSIGN_OR_RETURN(Environment fork, parent.Fork());
      EXPECT_EQ(Text(fork, "IrSha1"), Text(parent, "IrSha1"));
      RETURN_IF_ERROR(parent.Multistep(second).status());
      RETURN_IF_ERROR(fork.Multistep(second).status());
      const std::string expected = body(parent);
      const int64_t size = Number(parent, "IrInstructionCount");
      const auto compare = [&](const std::string& name, Environment& other) {
        counts[name + " IR"] += body(other) != expected;
        counts[name + " count"] += Number(other, "IrInstructionCount") != size;
      };
      compare("fork", fork);
      // Reading bitcode changes a module a little, so both are read.
      const auto read = [&](const std::string& path) {
        Must(reader.Reset({.benchmark = Must(BenchmarkFromFile(path))}));
        return body(reader);
      };
      if (HasOpt(parent)) {
        Paste(Text(fork, "command_line"));
        const std::string ours =
            read(WriteFile("ours.bc", Must(parent.Observe("Bitcode")).byte_tensor().value()));
        counts["opt IR"] += read(Path("output.bc")) != ours;
        counts["opt count"] += Number(reader, "IrInstructionCount") != size;
      }
      Must(parent.Reset());
      RETURN_IF_ERROR(parent.Multistep(first).status());
      RETURN_IF_ERROR(parent.Multistep(second).status());
      compare("replay", parent);
      return absl::OkStatus();
    }();
    counts["failed"] += !status.ok();
  }
  std::cout << "Of " << trials
            << ", differing: " << absl::StrJoin(counts, ", ", absl::PairFormatter(" ")) << "\n";
  for (const char* name : {"fork count", "opt count", "failed"})
    EXPECT_LE(counts[name], trials / 50) << name;
}

TEST_P(LlvmTest, NoForkSeesWhatAnEarlierForkDid) {
  Environment parent = Started({.observation_space = "IrSha1"});
  const std::string hash = Must(parent.Step("mem2reg")).observation.string_value();
  for (const Action& action : Draw(parent, 30)) {
    Environment fork = Must(parent.Fork());
    ASSERT_EQ(Text(fork, "IrSha1"), hash);
    Must(fork.Step(action));
  }
}

TEST_P(LlvmTest, ForkIsACopyAndSeldomAReplay) {
  Service service =
      Must(Service::Start(Must(FindEnvironment("llvm-v0")).program, {.variables = Variables()}));
  compiler_gym::StartSessionRequest start;
  *start.mutable_benchmark() = Subject();
  start.set_action_space(1);
  const int64_t actions = Must(CountActions(service.spaces().action_space_list(1)));
  const int trials = Steps(600) / 30;
  int replays = 0;
  for (int trial = 0; trial < trials; ++trial) {
    compiler_gym::StepRequest step;
    step.set_session_id(Must(service.StartSession(start)).session_id());
    for (int i = 0; i < 30; ++i)
      *step.add_action() = Int64Event(static_cast<int64_t>(random_() % actions));
    Must(service.Step(step));
    compiler_gym::ForkSessionRequest fork;
    fork.set_session_id(step.session_id());
    replays += absl::IsUnimplemented(service.ForkSession(fork).status());
  }
  std::cout << "Of " << trials << " forks, " << replays << " need a replay\n";
  EXPECT_LE(replays, trials / 50);
}

TEST_P(LlvmTest, RandomStepsSurviveRealCrashesWhoseReportsReplay) {
  Environment environment =
      Must(Make("llvm-v0", {.call_timeout = absl::Seconds(20), .variables = Variables()},
                {.benchmark = Subject(), .observation_space = "Autophase"}));
  std::map<std::string, int> failures;
  for (int episode = 0; episode < Steps(300) / 100; ++episode) {
    Must(environment.Reset());
    for (const Action& action : Draw(environment, 100)) {
      const ServiceError error = GetServiceError(environment.Step(action).status());
      if (error.cause() == ServiceError::NO_CAUSE) continue;
      std::string outcome = ServiceError::Cause_Name(error.cause());
      EXPECT_NE(error.cause(), ServiceError::REPLAY_DIVERGED);
      if (error.cause() != ServiceError::REJECTED) {
        const bool replays =
            json::parse(Spotter("replay --json " + error.report()).stdout_tail)["reproduced"];
        EXPECT_TRUE(replays) << Render(error);
        absl::StrAppend(&outcome, " in ", *error.actions().rbegin());
      }
      ++failures[outcome];
    }
  }
  std::cout << environment.recoveries()
            << " recoveries. Errors: " << absl::StrJoin(failures, ", ", absl::PairFormatter(": "))
            << "\n";
}

TEST_P(LlvmTest, RecoversFromTheAbortOfABareInstcombine) {
  Environment environment = Started({.action_space = "everything"});
  if (Major(environment) < 18) GTEST_SKIP() << "it has no such check";
  // It takes a program that one round does not finish.
  absl::Status status;
  std::string before;
  for (const std::string name :
       {"calculator", "crc", "queens", "solve", "sort", "squeeze", "tree"}) {
    Must(environment.Reset({.benchmark = BenchmarkFromUri("builtin-v0/" + name)}));
    Must(environment.Multistep({"inferattrs", "inline", "reg2mem"}));
    before = Text(environment, "IrSha1");
    if (status = environment.Step("instcombine<verify-fixpoint>").status(); !status.ok()) break;
  }
  const ServiceError error = ErrorOf(status);
  EXPECT_THAT(error, Is(ServiceError::CHECK_FAILED, "did not reach a fixpoint"));
  EXPECT_EQ(Text(environment, "IrSha1"), before);
  EXPECT_EQ(Must(environment.Step("instcombine")).recovery, Recovery::kVerified);
  EXPECT_THAT(
      Json("replay --minimize --json " + error.report())["actions"].get<std::vector<std::string>>(),
      Contains("instcombine<verify-fixpoint>"));
}

}  // namespace
}  // namespace spotter::test
