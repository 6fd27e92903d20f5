// Stacks from programs that know nothing of Spotter, and no effect on those that are healthy.

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "supervisor/report/stack_text.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

class CaptureTest : public CleanTest {
 protected:
  // Its line 1 is `source`'s.
  ServiceError FailureOfC(const std::string& source, std::vector<std::string> flags = {},
                          const ServiceOptions& options = {}) const {
    for (const char* header : {"pthread.h", "signal.h", "stdio.h", "stdlib.h", "unistd.h"})
      flags.push_back(absl::StrCat("-include", header));
    return ErrorOf(StartProgram({Compile("svc.c", source, flags)}, options));
  }

  std::string FirstFrame(const std::string& function, int line) const {
    return absl::StrCat(function, " in svc at ", Path("svc.c"), ":", line);
  }
};

TEST_F(CaptureTest, GivesTheCrashingThreadsStack) {
  const ServiceError error = FailureOfC(R"(int divide(int n) { return 100 / n; }
    void* work(void* n) { divide((long)n); }
    int main() { pthread_t t; pthread_create(&t, 0, work, 0); pause(); })");
  EXPECT_EQ(error.signal(), "SIGFPE");
  EXPECT_THAT(error.stack(), StartsWith(FirstFrame("divide", 1) + "\n" + FirstFrame("work", 2)));
  EXPECT_THAT(error.stack(), AllOf(Not(HasSubstr("main")), Not(HasSubstr("capture"))));
}

TEST_F(CaptureTest, GivesWhatItCanWithoutDebugInformation) {
  const std::string source = "void lower() { __builtin_trap(); } int main() { lower(); }";
  EXPECT_THAT(FailureOfC(source, {"-g0", "-no-pie"}).stack(),
              StartsWith("lower in svc\nmain in svc"));
  EXPECT_THAT(FailureOfC(source, {"-s"}).stack(), ContainsRegex("^0x[0-9a-f]+ in svc\n"));
}

TEST_F(CaptureTest, FailureIsRecognisedInAnotherCompilersBuild) {
  const auto key = [](const char* stack, internal::Builds builds) {
    ServiceError error;
    error.set_stack(stack);
    return internal::FailureKey(error, builds);
  };
  using enum internal::Builds;
  const char* const from_gcc = "Fold in svc at a.cc:7\nopt::Pass::Run in svc at a.cc:20";
  const char* const from_clang = "opt::Fold in svc at a.cc:9\nopt::Pass::Run in svc at a.cc:22";
  const char* const other_bug = "opt::Sink in svc at a.cc:7\nopt::Pass::Run in svc at a.cc:20";
  EXPECT_EQ(key(from_gcc, kAny), key(from_clang, kAny));
  EXPECT_NE(key(from_gcc, kAny), key(other_bug, kAny));
  EXPECT_NE(key(from_gcc, kSame), key(from_clang, kSame));
}

TEST_F(CaptureTest, SurvivesACallThroughNull) {
  EXPECT_THAT(FailureOfC("void (*pass)(); int main() { pass(); }").stack(),
              StartsWith(FirstFrame("main", 1)));
}

TEST_F(CaptureTest, SeesAStackOverflowInAnyThread) {
  for (const std::string start :
       {"even(0);", "pthread_t t; pthread_create(&t, 0, even, 0); pause();"}) {
    const ServiceError error = FailureOfC(
        "void* odd(void*); void* even(void* p) { return odd(p); } void* odd(void* p) { return "
        "even(p); } int main() {" +
        start + "}");
    EXPECT_THAT(error, Is(ServiceError::CRASHED, "overflowed its stack (SIGSEGV)"));
    EXPECT_EQ(internal::StackSignature(error.stack()), "recursion through even");
  }
}

TEST_F(CaptureTest, SeesAStackOverflowInACall) {
  const std::string wrapper =
      WriteFile("wrapper", "#!/bin/sh\n" + Runfile("tests/fakes/faulty_service") + " \"$@\"\n");
  Environment environment =
      Must(Make(EnvironmentSpec{.program = {{wrapper}}}, {}, {.action_space = "deep"}));
  Must(environment.Reset());
  const ServiceError error = ErrorOf(environment.Step("overflow"));
  EXPECT_THAT(error, Is(ServiceError::CRASHED, "on action 1 (overflow)"));
  EXPECT_THAT(error.stack(), HasSubstr("Recurse"));
}

TEST_F(CaptureTest, SeesThroughTheProgramsOwnCrashHandler) {
  const ServiceError error = FailureOfC(
      R"(int main() { extern void give_up(int); signal(SIGSEGV, give_up); return *(int*)8; }
    void give_up(int number) { signal(number, SIG_DFL); kill(getpid(), number); })");
  EXPECT_EQ(error.signal(), "SIGSEGV");
  EXPECT_THAT(error.stack(), StartsWith(FirstFrame("main", 1)));
}

TEST_F(CaptureTest, OnlyTheFatalFaultGivesTheStack) {
  const std::string common = R"(void real_bug() { *(int*)8 = 0; }
    void again(int number) { raise(number); }
    void reset(int number) { signal(SIGSEGV, SIG_DFL); }
    int main() { struct sigaction once = {.sa_handler = again, .sa_flags = SA_RESETHAND};)";
  for (const std::string earlier :
       {"if (fork() == 0) *(int*)8 = 0; wait(0); sigaction(SIGSEGV, &once, 0);",
        "signal(SIGUSR1, reset); raise(SIGUSR1);"}) {
    EXPECT_THAT(FailureOfC(common + earlier + "real_bug(); }", {"-includesys/wait.h"}).stack(),
                StartsWith(FirstFrame("real_bug", 1)))
        << earlier;
  }
}

TEST_F(CaptureTest, FollowsEveryKindOfWrapper) {
  const std::string program =
      Compile("inner.c", "void lower() { __builtin_trap(); } int main() { lower(); }");
  const std::string line =
      absl::StrCat("char line[4096]; sprintf(line, \"", program, " %s 2>&1\", argv[1]);");
  for (const std::string& call : {"execl(\"" + program + "\", \"inner\", argv[1], NULL);",
                                  line + R"(execlp("sh", "sh", "-c", line, NULL);)",
                                  line + "system(line);", line + R"(pclose(popen(line, "w"));)"}) {
    EXPECT_THAT(FailureOfC("int main(int argc, char** argv) {" + call + "}").stack(),
                StartsWith("lower in inner"))
        << call;
  }
}

TEST_F(CaptureTest, GivesPythonsFramesAndThoseBeneath) {
  const ServiceError error = ErrorOf(StartProgram(
      {WritePython("svc.py", "import ctypes\ndef peek(): ctypes.string_at(8)\npeek()\n")}));
  EXPECT_THAT(error, Is(ServiceError::CRASHED, "SIGSEGV"));
  EXPECT_THAT(error.stack(),
              AllOf(HasSubstr("peek in Python at " + Path("svc.py:3")), HasSubstr(" in _ctypes")));
}

TEST_F(CaptureTest, GivesTheStackOfAStartThatHangs) {
  const ServiceError error =
      FailureOfC("void await_licence() { pause(); }\nint main() { await_licence(); }", {},
                 {.start_timeout = absl::Seconds(2)});
  EXPECT_EQ(error.cause(), ServiceError::TIMED_OUT);
  EXPECT_THAT(error.stack(), HasSubstr(FirstFrame("await_licence", 1)));
}

TEST_F(CaptureTest, GivesAForeignServicesStacks) {
  for (const std::string fault : {"crash", "hang"}) {
    Environment environment =
        Must(Make(EnvironmentSpec{.program = {{Runfile("tests/fakes/foreign_service")}}},
                  {.call_timeout = absl::Seconds(3), .variables = {{"FOREIGN", fault}}}));
    Must(environment.Reset());
    EXPECT_THAT(
        ErrorOf(environment.Multistep({0, 0})).stack(),
        ContainsRegex("Step in foreign_service at tests/fakes/foreign_service.cc:[0-9]+\n"));
  }
}

TEST_F(CaptureTest, StaticProgramRunsAndGetsNoPreloadToPassOn) {
  const ServiceError error =
      FailureOfC(R"(int main() { if (!getenv("LD_PRELOAD")) abort(); })", {"-static"});
  EXPECT_EQ(error.signal(), "SIGABRT");
  EXPECT_THAT(error.hint(), HasSubstr("no stack, because it is linked statically"));
}

TEST_F(CaptureTest, GivesTheStackOfAnyProgramThatGlibcLoads) {
  const std::string loader = "/lib64/ld-linux-x86-64.so.2";
  const std::string program = Compile("svc.c", "int main() { __builtin_trap(); }");
  EXPECT_THAT(ErrorOf(StartProgram({loader, program})).stack(), Not(IsEmpty()));

  // A long search path makes patchelf move the loader's name far into the file.
  std::filesystem::create_symlink(loader, Path("renamed-loader"));
  const std::string patchelf = Must(ReadFile(Runfile("../conda/prefix.txt"))) + "/bin/patchelf";
  for (const auto& [flag, value] : {std::pair("--set-rpath", std::string(9000, 'x')),
                                    {"--set-interpreter", Path("renamed-loader")}}) {
    Process patch = Must(Process::Start({{patchelf, flag, value, program}}));
    ASSERT_EQ(Must(patch.Wait(absl::InfiniteDuration())).exit_code, 0);
    EXPECT_THAT(ErrorOf(StartProgram({program})).stack(), StartsWith(FirstFrame("main", 1)))
        << flag;
  }
}

TEST_F(CaptureTest, MissingStackComesWithItsReason) {
  const std::string trap = "int main() { __builtin_trap(); }";
  std::filesystem::create_symlink("/lib64/ld-linux-x86-64.so.2", Path("ld-musl-x86_64.so.1"));
  EXPECT_THAT(FailureOfC(trap, {"-Wl,--dynamic-linker=" + Path("ld-musl-x86_64.so.1")}).hint(),
              HasSubstr("ld-musl-x86_64.so.1, is not glibc's"));

  const std::string wrapper = WriteFile(
      "wrapper", "#!/bin/sh\n" + Compile("inner.c", trap, {"-static"}) + " \"$@\"\nexit $?\n");
  EXPECT_THAT(ErrorOf(StartProgram({wrapper})).hint(),
              HasSubstr("no stack, because it was started by a wrapper"));

  const std::string interpreter = Compile("interpreter.c", trap, {"-static"});
  EXPECT_THAT(ErrorOf(StartProgram({WriteFile("script", "#!" + interpreter + " -x\n")})).hint(),
              HasSubstr("its interpreter is " + interpreter + ", and it is linked statically"));

  const std::string library =
      Compile("early.c", "__attribute__((constructor)) void early() { __builtin_trap(); }",
              {"-shared", "-fPIC"});
  EXPECT_THAT(FailureOfC("int main() {}", {"-Wl,--no-as-needed", library}).hint(),
              HasSubstr("have run their constructors"));

  const std::string privileged = Compile("privileged.c", trap);
  // Only root can give a file to another group.
  if (chown(privileged.c_str(), -1, getgid() + 1) == 0 && chmod(privileged.c_str(), 02755) == 0) {
    const ServiceError error = ErrorOf(StartProgram({privileged}));
    // A sandbox may ignore the bit, and then the stack is captured.
    EXPECT_TRUE(!error.stack().empty() || error.hint().find("set-group-ID") != std::string::npos);
  }

  std::filesystem::copy(Runfile("libexec/spotter"), Path("a:b"));
  setenv("SPOTTER_LIBEXEC", Path("a:b").c_str(), 1);
  EXPECT_THAT(FailureOfC(trap).hint(), HasSubstr("whose path holds a colon"));
  std::filesystem::remove(Path("a:b/libspotter-capture.so"));
  EXPECT_THAT(FailureOfC(trap).hint(), HasSubstr("no stack, because Spotter cannot read"));
}

TEST_F(CaptureTest, HealthyProgramSeesNothingOfIt) {
  const std::string source = R"(int main() {
    struct sigaction action;
    sigaction(SIGSEGV, 0, &action);
    printf("%d %s %s\n", action.sa_handler == SIG_DFL, getenv("LD_PRELOAD"), getenv("ASAN_OPTIONS"));
    fflush(stdout);
    system("grep -c spotter-capture /proc/self/maps");
    return 42; })";
  const ServiceOptions own{
      .variables = {{"LD_PRELOAD", "libm.so.6"}, {"ASAN_OPTIONS", "handle_segv=0"}}};
  for (const std::string flag : {"-O0", "-fsanitize=address"}) {
    const ServiceError error = FailureOfC(source, {flag}, own);
    EXPECT_EQ(error.exit_code(), 42) << error.stderr_tail();
    EXPECT_EQ(error.stdout_tail(), "1 libm.so.6 handle_segv=0\n0\n");
  }
}

TEST_F(CaptureTest, StrictIsoCSeesTheDefaultActionToo) {
  EXPECT_EQ(FailureOfC("int main() { return signal(SIGSEGV, SIG_IGN) == SIG_DFL ? 42 : 1; }",
                       {"-std=c11"})
                .exit_code(),
            42);
}

TEST_F(CaptureTest, FaultThatTheProgramHandlesIsNoCrash) {
  const ServiceError error = FailureOfC(R"(#include <setjmp.h>
    sigjmp_buf safe;
    void recover(int number) { siglongjmp(safe, 1); }
    int main() { signal(SIGSEGV, recover); if (!sigsetjmp(safe, 1)) *(int*)8 = 0; return 42; })");
  EXPECT_THAT(error, Is(ServiceError::EXITED, "code 42"));
  EXPECT_EQ(error.stack(), "");
}

TEST_F(CaptureTest, WorksFromAnInstallWithASpaceInItsPath) {
  std::filesystem::copy(Runfile("libexec/spotter"), Path("my install"));
  setenv("SPOTTER_LIBEXEC", Path("my install").c_str(), 1);
  const ServiceError error =
      FailureOfC(R"(int main() { if (!getenv("LD_LIBRARY_PATH")) __builtin_trap(); })", {},
                 {.variables = {{"LD_LIBRARY_PATH", std::nullopt}}});
  EXPECT_THAT(error.stack(), StartsWith(FirstFrame("main", 1)));
}

}  // namespace
}  // namespace spotter::test
