// What `tune` does about a compiler that is wrong, or slow.

#include <csignal>

#include "absl/strings/str_cat.h"
#include "tasks/tune/tune.h"
#include "tests/tools/spotter/command_fixture.h"

namespace spotter::test {
namespace {

// With GUTTED it is much smaller, and wrong, as after a miscompilation.
constexpr char kProgram[] = R"(#include <stdio.h>
#ifndef GUTTED
static const char padding[4000] = {1};
#endif
int main(int argc, char** argv) {
#ifdef GUTTED
  return puts("wrong") < 0;
#else
  return printf("%d", padding[argc]) < 0;
#endif
})";

class AuditTest : public CommandTest {
 protected:
  // Returns the start of a `tune` whose gcc runs `script` first, with its arguments in "$*".
  std::string TuneWith(const std::string& script) const {
    const std::string gcc =
        WriteFile("wrapped-gcc", absl::StrCat("#!/bin/sh\n", script, "\nexec gcc \"$@\"\n"));
    return absl::StrCat("tune gcc-v0 --json --seed 1 --jobs 1 --compiler ", gcc, " --benchmark ",
                        WriteFile("a.c", kProgram), " --output ", Path("best.o"));
  }

  std::string RunBest() const {
    return Must(Must(Process::Start(
                         {.command = {"sh", "-c", "gcc best.o && ./a.out"}, .directory = Path("")}))
                    .Wait(absl::InfiniteDuration()))
        .stdout_tail;
  }
};

TEST_F(AuditTest, AMiscompilationNeverWins) {
  const json result =
      Json(TuneWith(R"(case "$*" in *-fno-[a-i]*) set -- -DGUTTED "$@" ;; esac)") + " --steps 6");
  EXPECT_GT(result["rejections"], 0);
  EXPECT_THAT(result["rejected_command"], ContainsRegex("-fno-[a-i]"));
  EXPECT_THAT(result["validation"], StartsWith("PASS"));
  EXPECT_GT(result["history"].back()[1], 4000);
  EXPECT_EQ(RunBest(), "0");
}

TEST_F(AuditTest, APlanThatLosesAnExternalCallNeverWins) {
  // The file has no main() to validate with. It loses its call if this pass comes before mem2reg.
  const std::string library = WriteFile(
      "a.c", "void Ring(void); void F(void) { int a = 1; if (__builtin_constant_p(a)) Ring(); }");
  EnvironmentSpec spec = Must(FindEnvironment("llvm-v0"));
  spec.recipe = Must(spec.recipe);
  spec.recipe->openings = {"lower-constant-intrinsics,default<Oz>"};
  if (!Make(spec).ok() && !getenv("SPOTTER_TEST_EVERY_COMPILER")) GTEST_SKIP() << "it needs LLVM";
  const TuneResult result =
      Must(Tune(spec, {.steps = 1}, {}, {.benchmark = Must(BenchmarkFromFile(library))}));
  EXPECT_EQ(Must(result.inspection).rejections, 1);
  EXPECT_EQ(result.best, 2);
}

TEST_F(AuditTest, AnInterruptReturnsTheBestSoFarWithNoFurtherCompilation) {
  const Fifo hanging(Path("fifo"));
  // Once a candidate has hung, so would any other run of the compiler.
  Process tune = Start(TuneWith(absl::StrCat(
      "[ -e ", Path("hung"), " ] && exec sleep 1000\n", R"(case "$*" in *-fno-*) touch )",
      Path("hung"), "; echo >", hanging.path(), "; exec sleep 1000 ;; esac")));
  hanging.Read();
  kill(tune.pid(), SIGINT);
  const json result = json::parse(Finish(std::move(tune)).stdout_tail);
  EXPECT_LE(result["best"], result["baseline"]);
  EXPECT_FALSE(result["confirmed"]);
  EXPECT_EQ(RunBest(), "0");
}

TEST_F(AuditTest, AValidationThatOutlastsTheTimeIsGivenUp) {
  const std::string tune = TuneWith("") + " --time 1s";
  WriteFile("a.c", "int pause(void); int main(void) { for (;;) pause(); }");
  EXPECT_EQ(Json(tune)["validation"], "SKIP: tune stopped before it was run");
}

TEST_F(AuditTest, ABaselineThatOutlastsTheTimeIsSaid) {
  const json result =
      Json(TuneWith(R"(case "$*" in *" -S "*) exec sleep 1000 ;; esac)") + " --time 1ms", {}, 1);
  EXPECT_EQ(result["error"]["cause"], "TIMED_OUT");
  EXPECT_THAT(result["error"]["hint"], HasSubstr("Give --time at least"));
}

}  // namespace
}  // namespace spotter::test
