// Whole programs in gcc-v0 and llvm-v0: building them from several files, running them and timing
// them.

#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/service/compilers/compiler_test.h"

namespace spotter::test {
namespace {

// It is wrong, by the measure of validation, once it has been optimised.
constexpr char kSpy[] =
    "static int Optimised(void) { int a = 1; return __builtin_constant_p(a); }\n";

class ProgramsTest : public CompilerTest {
 protected:
  static const char* Optimise() { return OnGcc() ? "-Os" : "mem2reg"; }

  Benchmark Program(const std::string& body, const RunInputs& inputs = {},
                    const std::vector<std::string>& flags = {}) const {
    const std::string text = absl::StrCat("#include <stdio.h>\n#include <stdlib.h>\n", kSpy,
                                          "int main(int argc, char** argv) {\n", body, "\n}\n");
    return Must(BenchmarkFromSources({WriteFile("a.c", text)}, flags, inputs));
  }

  static std::string VerdictOn(Environment& environment, const Benchmark& benchmark) {
    Must(environment.Reset({.benchmark = benchmark}));
    Must(environment.Step(Optimise()));
    return Text(environment, "validation");
  }

  // Returns observations that between them show every byte of the optimised result.
  static std::vector<std::string> Result(Environment& environment, const Benchmark& benchmark) {
    Must(environment.Reset({.benchmark = benchmark}));
    Must(environment.Step(Optimise()));
    return {Text(environment, OnGcc() ? "obj_hash" : "IrSha1"),
            absl::StrCat(Number(environment, "code_size"))};
  }
};

INSTANTIATE_TEST_SUITE_P(Compilers, ProgramsTest, ::testing::ValuesIn(OneOfEach()));

TEST_P(ProgramsTest, SeveralFilesRunWithTheirArgumentsAndInput) {
  WriteFile("my app/scale.h", "int Scale(int);\n");
  const std::string main = WriteFile("my app/main.c", R"(#include <stdio.h>
#include <stdlib.h>
#include "scale.h"
int main(int argc, char** argv) {
  int typed = 0, stored = 0;
  FILE* table = fopen("table.txt", "r");
  if (argc != 3 || !table || scanf("%d", &typed) != 1 || fscanf(table, "%d", &stored) != 1) return 1;
  return printf("%*s", Scale(atoi(argv[2])) * typed + stored, "") < 0;
})");
  const std::string scale =
      WriteFile("lib/scale.cc", "extern \"C\" int Scale(int x) { return x * FACTOR; }\n");
  const std::vector<std::string> flags = {"-DFACTOR=2", "-std=c11", "-std=c++17"};
  Environment environment = Started();
  EXPECT_THAT(VerdictOn(environment, Must(BenchmarkFromSources({main}, flags))),
              AllOf(StartsWith("SKIP"), HasSubstr("other source files")));

  const RunInputs inputs{{"a b", "6"}, "7", {WriteFile("table.txt", "100")}};
  const Benchmark whole = Must(BenchmarkFromSources({main, scale}, flags, inputs));
  EXPECT_THAT(VerdictOn(environment, whole),
              StartsWith("PASS: as unoptimised, it printed 184 bytes"));
  Paste(Text(environment, "command_line"));
  if (OnGcc()) {
    EXPECT_EQ(ReadFile(Path("obj.o")), Must(environment.Observe("obj")).byte_tensor().value());
  } else {
    Environment built = Started({.benchmark = Must(BenchmarkFromFile(Path("output.bc")))});
    EXPECT_EQ(Number(built, "IrInstructionCount"), Number(environment, "IrInstructionCount"));
  }

  // The benchmark carries the files, so a recovery does not need them.
  std::filesystem::remove(scale);
  std::filesystem::remove(Path("table.txt"));
  kill(environment.pid(), SIGKILL);
  EXPECT_THAT(Text(environment, "validation"), HasSubstr("printed 184 bytes"));
  const Benchmark twice = Must(BenchmarkFromSources({main, WriteFile("b.c", "int main(void) {}")}));
  EXPECT_THAT(ErrorOf(environment.Reset({.benchmark = twice})), Is(ServiceError::REJECTED, "main"));
}

TEST_P(ProgramsTest, OnlyAProgramThatDidWorkCanPass) {
  Environment environment = Started();
  const std::string sized =
      R"(if (argc < 2) return fputs("give a size\n", stderr), 2; puts(argv[1]);)";
  EXPECT_THAT(VerdictOn(environment, Program(sized)),
              AllOf(StartsWith("SKIP"), HasSubstr("exited with code 2 (give a size)")));
  EXPECT_THAT(Must(environment.Observe("Runtime")).double_tensor().value(), IsEmpty());
  const ServiceError error = ErrorOf(environment.Reward("Runtime"));
  EXPECT_THAT(error, Is(ServiceError::REJECTED, "give a size"));
  EXPECT_THAT(error.hint(), HasSubstr("--args"));
  EXPECT_THAT(VerdictOn(environment, Program(sized, {.args = {"6"}})), StartsWith("PASS"));

  EXPECT_THAT(VerdictOn(environment, Program(R"(puts("sorter 1.0\nUsage: sorter FILE");)")),
              AllOf(StartsWith("SKIP"), HasSubstr("only printed its usage")));
  EXPECT_THAT(VerdictOn(environment, Program(R"(puts("peak usage: 3 MB");)")), StartsWith("PASS"));
  EXPECT_THAT(VerdictOn(environment, Program(R"(puts("error: no input file");)")),
              StartsWith("SKIP"));
  const std::string counts = R"(int n = 0; while (getchar() != EOF) ++n; printf("%d", n);)";
  EXPECT_THAT(VerdictOn(environment, Program(counts)),
              AllOf(StartsWith("SKIP"), HasSubstr("standard input")));
  EXPECT_THAT(VerdictOn(environment, Program(counts, {.standard_input = "x"})), StartsWith("PASS"));
  EXPECT_THAT(VerdictOn(environment, Program("")),
              AllOf(StartsWith("SKIP"), HasSubstr("printed nothing")));
}

TEST_P(ProgramsTest, FilesThatAProgramWritesAreCompared) {
  Environment environment = Started();
  EXPECT_THAT(VerdictOn(environment, Program(R"(fputs("1", fopen("log", "a"));)")),
              AllOf(StartsWith("PASS"), HasSubstr("wrote 1 file")));
  EXPECT_THAT(VerdictOn(environment, Program(R"(fprintf(fopen("log", "w"), "%d", Optimised());)")),
              StartsWith("FAIL"));
  EXPECT_THAT(ErrorOf(environment.Observe("Runtime")), Is(ServiceError::REJECTED, "not timed"));
}

TEST_P(ProgramsTest, TheSameCodeEarnsNoRuntime) {
  Environment environment =
      Started({.benchmark = Program("puts(\"done\");"), .reward_space = "Runtime"});
  const double seconds = Must(environment.Observe("RuntimeSeconds")).double_value();
  EXPECT_GT(seconds, 0);
  // The action leaves the object file as it was.
  EXPECT_EQ(Must(environment.Step(OnGcc() ? "-O0" : "loop-deletion")).reward, 0);
  EXPECT_EQ(Must(environment.Observe("RuntimeSeconds")).double_value(), seconds);
  // A new service times the program afresh, and gets a slightly different figure.
  kill(environment.pid(), SIGKILL);
  EXPECT_EQ(Must(environment.Step(OnGcc() ? "-O0" : "loop-deletion")).reward, 0);
}

TEST_P(ProgramsTest, DebugInformationPathsAndTheClockChangeNothing) {
  Environment environment = Started();
  const std::string text = R"(#include <assert.h>
#include <stdio.h>
#include <where.h>
int main(int argc, char** argv) { assert(argc); printf("%s %s %s", Where(), __DATE__, __TIME__); })";
  const auto copy_in = [&](const std::string& directory, std::vector<std::string> flags) {
    WriteFile(directory + "/include/where.h",
              "static const char* Where(void) { return __FILE__; }");
    flags.push_back("-I" + Path(directory + "/include"));
    return Must(BenchmarkFromSource(WriteFile(directory + "/src/a.c", text), flags));
  };
  const std::vector<std::string> plain = Result(environment, copy_in("a", {}));
  EXPECT_THAT(Text(environment, OnGcc() ? "asm" : "Ir"), HasSubstr("00:00:00"));
  EXPECT_EQ(Result(environment, copy_in("much/further away", {})), plain);
  EXPECT_EQ(Result(environment, copy_in("a", {"-g3"})), plain);
  const Benchmark gone = copy_in("gone", {});
  std::filesystem::remove(Path("gone/src/a.c"));
  EXPECT_EQ(Result(environment, gone), plain);
}

TEST_P(ProgramsTest, TakesTheFlagsOfAnOrdinaryBuild) {
  Environment environment = Started();
  std::vector<std::string> flags = absl::StrSplit(
      "-c -MMD -MP -MT a.o -g -flto -Wp,-DONE=1,-UTWO -Wl,--gc-sections,-z,now -Wl,-O1 -no-pie "
      "-fdiagnostics-color=always -fmessage-length=0 -fno-ident -fno-openmp "
      "-ftls-model=initial-exec "
      "-mno-red-zone -march=x86-64 --sysroot=/ --param ssp-buffer-size=4",
      ' ');
  flags.insert(flags.end(), {"-o", Path("out"), "-MF", Path("out"), "-Wp,-MD," + Path("out")});
  if (!OnGcc()) flags.emplace_back("--target=x86_64-linux-gnu");
  EXPECT_THAT(VerdictOn(environment, Program("printf(\"%d\", ONE);", {}, flags)),
              StartsWith("PASS"));
  EXPECT_FALSE(std::filesystem::exists(Path("out")));
  if (OnGcc()) return;
  Must(environment.Reset(
      {.benchmark = Must(BenchmarkFromSource(WriteFile("f.c", "void f(void) {}"),
                                             {"-target", "armv7m-none-eabi", "-mthumb"}))}));
  EXPECT_EQ(Number(environment, "code_size"), 2);
}

TEST_P(ProgramsTest, TakesEachExtensionAsTheCompilerDoesOrRefusesIt) {
  Environment environment = Started();
  const auto reset = [&](const std::string& name, const std::string& text) {
    return environment.Reset({.benchmark = Must(BenchmarkFromFile(WriteFile("all/" + name, text)))})
        .status();
  };
  const std::string in_cpp = "template <class T> T F(T x) { return x; } int G() { return F(0); }";
  Must(reset("a.cp", in_cpp));
  Must(reset("a.ii", "# 1 \"a.cc\"\n" + in_cpp));
  Must(reset("a.i", "# 1 \"a.c\"\nint class(void) { return 1; }"));
  EXPECT_THAT(ErrorOf(reset("a.S", "nop\n")), Is(ServiceError::REJECTED, "is assembly"));
  EXPECT_THAT(Must(BenchmarksInDirectory(Path("all"))), ::testing::SizeIs(3));
  EXPECT_THAT(ErrorOf(reset("a.o", "\177ELF")), Is(ServiceError::REJECTED, "is compiled already"));
  EXPECT_THAT(ErrorOf(reset("a.bc", "")), Is(ServiceError::REJECTED, "is empty"));
}

TEST_P(ProgramsTest, ReadsAFileUri) {
  const std::string path = WriteFile("50% off/a.c", "int f(void) { return ONE; }");
  const std::string printed =
      Must(BenchmarkFromSources({path, WriteFile("b.c", "int b;")}, {"-DONE=1"}, {{"a&b"}})).uri();
  Environment environment = Started({.benchmark = BenchmarkFromUri(printed)});
  EXPECT_EQ(environment.benchmark().uri(), printed);
  EXPECT_THAT(Text(environment, "source"), EndsWith("int b;"));

  WriteFile("50% off/a.c", "int g;");
  EXPECT_THAT(ErrorOf(environment.Reset({.benchmark = BenchmarkFromUri(printed)})),
              Is(ServiceError::USAGE, "has changed"));
  const std::string standard = "file://" + absl::StrReplaceAll(path, {{"%", "%25"}, {" ", "%20"}});
  Must(environment.Reset({.benchmark = BenchmarkFromUri(standard)}));
  EXPECT_EQ(Text(environment, "source"), "int g;");
  EXPECT_THAT(ErrorOf(environment.Reset({.benchmark = BenchmarkFromUri(standard + "c")})),
              Is(ServiceError::REJECTED, "there is no file"));
}

TEST_P(ProgramsTest, TheDefaultSpaceWithholdsWhatBreaksProgramsAndKeepsItsIndices) {
  Environment environment = Started();
  const std::string breaks = OnGcc() ? "-ffast-math" : "newgvn";
  const std::vector<std::string> released = ActionNames(environment.spaces().action_space_list(0));
  const std::vector<std::string> names = ActionNames(environment.action_space());
  ASSERT_EQ(names.size(), released.size());
  for (size_t i = 0; i < names.size(); ++i)
    EXPECT_THAT(names[i], ::testing::AnyOf(released[i], "no-op<" + released[i] + ">"));
  EXPECT_THAT(names, Not(::testing::Contains(::testing::AnyOf(breaks, "attributor"))));

  EXPECT_TRUE(Must(environment.Step(std::ranges::find(released, breaks) - released.begin()))
                  .action_had_no_effect);
  EXPECT_FALSE(Must(environment.Step(breaks)).action_had_no_effect);
  Environment copy = Must(Open());
  Must(copy.Restore(Must(environment.Snapshot())));
  EXPECT_THAT(copy.actions(), ElementsAre("no-op<" + breaks + ">", breaks));
  EXPECT_THAT(Text(copy, "command_line"), HasSubstr(breaks));
}

TEST_P(ProgramsTest, TuneSaysWhenItsWinnerIsNotValidated) {
  const std::string tune = absl::StrCat("tune ", GetParam().id, " --steps 2 --seed 1 --benchmark ",
                                        "/usr/share/doc/zlib1g-dev/examples/gun.c --cflags -lz");
  if (!std::filesystem::exists("/usr/share/doc/zlib1g-dev/examples") &&
      !getenv("SPOTTER_TEST_EVERY_COMPILER"))
    GTEST_SKIP() << "it needs zlib's examples";
  EXPECT_THAT(Spotter(tune, Variables()).stdout_tail,
              AllOf(HasSubstr("standard input"), HasSubstr("NOT validated")));
}

TEST_P(ProgramsTest, TunePassesOnTheProgramsInputAndSparesItsFiles) {
  Program(R"(if (argc < 2) return 2; printf("%c%s", getchar(), argv[1]);)");
  const std::string tune = absl::StrCat("tune ", GetParam().id, " --steps 1 --benchmark ",
                                        Path("a.c"), " --args 6 --stdin ", WriteFile("typed", "x"));
  const json result = Json(tune + " --json", Variables());
  EXPECT_THAT(result["validation"], HasSubstr("PASS: as unoptimised, it printed 2 bytes"));
  EXPECT_THAT(result["reproduce"], HasSubstr("--args=6 --stdin " + Path("typed")));
  for (const std::string& file : {Path("typed"), WriteFile("a.h", "x")}) {
    EXPECT_EQ(Spotter(absl::StrCat(tune, " --output ", file), Variables()).exit_code, 2);
    EXPECT_EQ(ReadFile(file), "x");
  }
}

TEST_P(ProgramsTest, TuneForSpeedRacesO3AndGivesItsNoise) {
  Program("puts(\"done\");");
  const std::string tune =
      absl::StrCat("tune ", GetParam().id, " --steps 2 --json --benchmark ", Path("a.c"));
  for (const char* flag : {" --optimize-for speed", " --minimize Runtime"}) {
    const json result = Json(tune + flag, Variables());
    EXPECT_EQ(result["metric"], "Runtime");
    EXPECT_LE(result["best"], result["baseline"]);
    EXPECT_THAT(result["command"], AllOf(HasSubstr(" -O3 "), Not(HasSubstr("-Oz"))));
    EXPECT_THAT(result["validation"], StartsWith("PASS"));
  }
}

}  // namespace
}  // namespace spotter::test
