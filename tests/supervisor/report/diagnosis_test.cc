// Real programs that fail, and the one error that must be enough to fix each.

#include <csignal>
#include <filesystem>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/process_table.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

class DiagnosisTest : public CleanTest {
 protected:
  static ServiceError Failure(const std::string& program, const ServiceOptions& options = {}) {
    return ErrorOf(StartProgram({program}, options));
  }

  static Environment Deep(const std::string& program, const ServiceOptions& options = {}) {
    Environment environment = Must(
        Make(EnvironmentSpec{.program = {.command = {program}, .gpu_use = GpuUse::kNever}}, options,
             {.benchmark = BenchmarkFromUri("cbench-v1/qsort"), .action_space = "deep"}));
    Must(environment.Reset());
    return environment;
  }

  std::string Script(const std::string& body) const {
    return WriteFile("wrapper", "#!/bin/sh\n" + body + "\n");
  }

  // A program that calls frob() in libfrob.so, whose symbols have the version FROB_2.
  std::string LinkedProgram() const {
    Library("FROB_2", "frob");
    return Compile("linked.c", "int frob(); int main() { return frob(); }",
                   {"-L" + Path(""), "-lfrob", "-Wl,-rpath," + Path("")});
  }
  void Library(const std::string& version, const std::string& function) const {
    Compile("libfrob.so.c", "int " + function + "() { return 0; }",
            {"-shared", "-fPIC",
             "-Wl,--version-script=" + WriteFile("versions", version + " { global: *; };")});
  }

  const std::string faulty_ = Runfile("tests/fakes/faulty_service");
};

TEST_F(DiagnosisTest, StaticInitialiserThrows) {
  const ServiceError error = Failure(Compile("svc.cc", R"(#include <stdexcept>
    int LoadConfig() { throw std::runtime_error("no config\n" + std::string(50000, 'x')); }
    int config = LoadConfig();
    int main() {})"));
  EXPECT_THAT(error, Is(ServiceError::UNCAUGHT_EXCEPTION, "std::runtime_error (no config)"));
  EXPECT_EQ(error.signal(), "SIGABRT");
  EXPECT_THAT(error.stack(), ContainsRegex("LoadConfig in svc at .*svc.cc:2\n"));
}

TEST_F(DiagnosisTest, LibraryIsMissing) {
  const std::string program = LinkedProgram();
  std::filesystem::remove(Path("libfrob.so"));
  // Even where another attempt could be made.
  const ServiceError error = ErrorOf(Service::Start({{program}}, {.variables = FakeDriver("100")}));
  EXPECT_THAT(error, Is(ServiceError::MISSING_LIBRARY, "libfrob.so"));
  EXPECT_THAT(error.attempts(), IsEmpty());
  EXPECT_FALSE(error.retryable());
}

TEST_F(DiagnosisTest, LibraryLacksAVersionOrASymbol) {
  const std::string program = LinkedProgram();
  Library("FROB_1", "frob");
  const ServiceError error = Failure(program);
  EXPECT_THAT(error, Is(ServiceError::MISSING_LIBRARY, "version FROB_2"));
  EXPECT_EQ(error.exit_code(), 1);
  Library("FROB_2", "other");
  EXPECT_THAT(Failure(program), Is(ServiceError::MISSING_LIBRARY, "symbol frob"));
}

TEST_F(DiagnosisTest, InterpreterIsNamedAndNotTheScript) {
  EXPECT_THAT(Failure(WriteFile("a", "#!/no/such/python\n")),
              Is(ServiceError::BAD_INTERPRETER, "/no/such/python"));
  EXPECT_THAT(Failure(WriteFile("b", "#!/bin/sh\r\n")), Is(ServiceError::BAD_INTERPRETER, "CRLF"));
  EXPECT_THAT(Failure(Compile("c.c", "int main() {}", {"-Wl,--dynamic-linker=/lib/ld-none.so"})),
              Is(ServiceError::BAD_INTERPRETER, "/lib/ld-none.so"));
}

TEST_F(DiagnosisTest, FileThatCannotRunSaysWhy) {
  EXPECT_THAT(Failure(WriteFile("a", "#!/bin/sh\n", 0644)),
              Is(ServiceError::NOT_EXECUTABLE, "run permission"));
  EXPECT_THAT(Failure(Path("tmp")), Is(ServiceError::NOT_EXECUTABLE, "directory"));
  std::string elf = Must(ReadFile(Compile("b.c", "int main() {}")));
  EXPECT_THAT(Failure(WriteFile("cut", elf.substr(0, 2000))).hint(), HasSubstr("truncated"));
  elf[18] = 20;
  EXPECT_THAT(Failure(WriteFile("c", elf)), Is(ServiceError::NOT_EXECUTABLE, "another CPU"));
}

TEST_F(DiagnosisTest, WrapperCannotRunItsProgram) {
  EXPECT_THAT(Failure(Script("exec no_such_service")),
              Is(ServiceError::PROGRAM_NOT_FOUND, "program no_such_service "));
  EXPECT_THAT(Failure(Script("env A=1 ./none")),
              Is(ServiceError::PROGRAM_NOT_FOUND, "program ./none "));
  EXPECT_THAT(Failure(Script(WriteFile("plain", "", 0644))),
              Is(ServiceError::NOT_EXECUTABLE, "/plain "));
}

TEST_F(DiagnosisTest, PythonRaisesAtImport) {
  WriteFile("broken.py",
            "def load():\n    raise ImportError('no backend\\n\\nInstall one.')\nload()\n");
  const ServiceError error = Failure(WritePython("svc.py", "import broken\n"));
  EXPECT_THAT(error, Is(ServiceError::UNCAUGHT_EXCEPTION, "ImportError (no backend)"));
  EXPECT_FALSE(error.has_signal());
  EXPECT_THAT(error.stderr_tail(), HasSubstr("Traceback"));
  EXPECT_THAT(error.stack(), StartsWith("load in Python at " + Path("broken.py:2")));
  EXPECT_THAT(Failure(WritePython("typo.py", "def (\n")),
              Is(ServiceError::UNCAUGHT_EXCEPTION, "SyntaxError"));
}

TEST_F(DiagnosisTest, WhatWasPrintedAndSurvivedIsNotTheCause) {
  const ServiceError python = Failure(WritePython("svc.py", R"(import sys, traceback
try: 1 / 0
except Exception: traceback.print_exc()
sys.exit("no licence"))"));
  EXPECT_EQ(python.cause(), ServiceError::EXITED);
  EXPECT_THAT(python.hint(), HasSubstr("ZeroDivisionError"));

  // The message is the last, and the signal is its own. Only the stack tells.
  const ServiceError native = Failure(Compile("svc.c", R"(#include <assert.h>
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main() { if (fork() == 0) assert(!"in a helper"); wait(0); abort(); })"));
  EXPECT_EQ(native.cause(), ServiceError::CRASHED);
}

TEST_F(DiagnosisTest, OfManyTracebacksTheFatalOneIsNamed) {
  for (
      const std::string noise :
      {"class Half:\n  def __del__(self): {}['late']\nhalf = Half()",
       "import atexit; atexit.register(lambda: 1 / 0)",
       "import threading as t; t.Thread(target=lambda: (t.main_thread().join(), 1 / 0)).start()",
       R"(detail = '\nTraceback (most recent call last):\n  File "cc", line 1, in f\nOSError: x')"}) {
    const ServiceError error = Failure(WritePython(
        "svc.py",
        "detail = ''\n" + noise + "\ndef load(): raise LookupError('real' + detail)\nload()\n"));
    EXPECT_THAT(error, Is(ServiceError::UNCAUGHT_EXCEPTION, "LookupError (real)")) << noise;
    EXPECT_THAT(error.stack(), StartsWith("load in Python")) << noise;
  }
  EXPECT_THAT(Failure(WritePython("a.py", "raise ExceptionGroup('both', [KeyError(1)])")),
              Is(ServiceError::UNCAUGHT_EXCEPTION, "ExceptionGroup (both"));
  EXPECT_THAT(Failure(WritePython("b.py", "import ctypes; ctypes.CDLL('libgone.so')")),
              Is(ServiceError::MISSING_LIBRARY, "libgone.so"));
  EXPECT_EQ(
      Failure(WritePython(
                  "c.py",
                  "import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()\nexit(1)"))
          .cause(),
      ServiceError::EXITED);
}

TEST_F(DiagnosisTest, WrapperCannotHideAFailedStart) {
  const std::string program =
      Compile("svc.c", "#include <assert.h>\nint main(int n) { assert(n > 5); }");
  for (const std::string line :
       {R"( "$@" || exit 1)", R"( "$@" | cat)", R"( "$@" 2>&1; echo done)"}) {
    const ServiceError error = Failure(Script(program + line));
    EXPECT_THAT(error, Is(ServiceError::CHECK_FAILED, "`n > 5`")) << line;
    EXPECT_THAT(error.stack(), StartsWith("main in svc")) << line;
  }
}

TEST_F(DiagnosisTest, ChecksFail) {
  EXPECT_THAT(Failure(Compile("a.c", "#include <assert.h>\nint main(int n) { assert(n > 5); }")),
              Is(ServiceError::CHECK_FAILED, "`n > 5`"));
  EXPECT_THAT(
      Failure(Compile(
          "b.c", "#include <stdlib.h>\nint main() { void* p = malloc(1); free(p); free(p); }")),
      Is(ServiceError::CRASHED, "double free"));
  const ServiceError error = Failure(
      Compile("c.c", "#include <stdlib.h>\nint main() { char* p = malloc(1); return p[1]; }",
              {"-fsanitize=address"}));
  EXPECT_THAT(error, Is(ServiceError::CHECK_FAILED, "AddressSanitizer (heap-buffer-overflow"));
  EXPECT_THAT(Render(error), AllOf(HasSubstr("allocated by"), Not(HasSubstr("Shadow byte"))));
  EXPECT_THAT(error.stack(), StartsWith("main at " + Path("c.c:2")));
}

TEST_F(DiagnosisTest, CrashOnThe37thActionWithAndWithoutAWrapper) {
  for (const std::string& body :
       {std::string(), faulty_ + R"( "$@")", faulty_ + R"( "$@" 2>&-; exit 0)",
        faulty_ + R"( "$@"; sleep 1000)"}) {
    SCOPED_TRACE(body);
    Environment environment = Deep(body.empty() ? faulty_ : Script(body));
    Must(environment.Multistep(std::vector<Action>(36, "arm")));
    const ServiceError error = ErrorOf(environment.Step("fire"));
    EXPECT_THAT(error,
                Is(ServiceError::CRASHED,
                   "(SIGSEGV) during Step, on action 37 (fire) of benchmark://cbench-v1/qsort"));
    EXPECT_EQ(error.signal(), "SIGSEGV");
    EXPECT_EQ(error.actions_size(), 37);
    EXPECT_THAT(error.stack(), ContainsRegex("^[^\n]*WriteToNowhere in faulty_service at "
                                             "[^\n]*faulty_service.cc:[0-9]+\n[^\n]*Apply in "
                                             ".*spotter::runtime::Dispatcher::Handle"));
  }
}

TEST_F(DiagnosisTest, ServiceAloneKnowsItsSessionsHistory) {
  Service service = Must(StartProgram({faulty_}));
  compiler_gym::StartSessionRequest start;
  start.mutable_benchmark()->set_uri("a");
  start.mutable_benchmark()->mutable_program()->set_contents("");
  start.set_action_space(1);
  Must(service.StartSession(start));
  compiler_gym::StepRequest step;
  *step.add_action() = Int64Event(0);
  Must(service.Step(step));
  step.set_session_id(Must(service.ForkSession({})).session_id());
  *step.mutable_action(0) = Int64Event(2);
  const ServiceError error = ErrorOf(service.Step(step));
  EXPECT_EQ(error.benchmark(), "a");
  EXPECT_THAT(error.actions(), ElementsAre("add", "crash"));
}

TEST_F(DiagnosisTest, ExitWhileIdleShowsAtOnce) {
  const Fifo go(Path("go"));
  Service service = Must(StartProgram(
      {Script(faulty_ + " $1 & read x <" + go.path() + "; echo licence expired >&2; exit 3")}));
  Must(service.status());
  go.Write("\n");
  // The keeper reports the wrapper's exit before it kills what is left.
  const std::string alive =
      absl::StrCat("/proc/", std::stoi(Must(ReadFile(service.working_dir() + "/pid.txt"))));
  while (std::filesystem::exists(alive)) std::this_thread::yield();
  EXPECT_THAT(ErrorOf(service.status()), Is(ServiceError::EXITED, "code 3 while idle"));
  EXPECT_THAT(ErrorOf(service.GetVersion()).stderr_tail(), HasSubstr("licence expired"));
}

TEST_F(DiagnosisTest, HungCallShowsWhereItIsStuck) {
  for (const Transport transport : {Transport::kAuto, Transport::kGrpc}) {
    Environment environment = Deep(
        faulty_,
        {.transport = transport, .call_timeout = absl::Seconds(2), .stop_grace = absl::Hours(1)});
    const ServiceError error = ErrorOf(environment.Step("hang"));
    EXPECT_EQ(error.cause(), ServiceError::TIMED_OUT);
    EXPECT_THAT(error.stack(), AllOf(HasSubstr("pause"), HasSubstr("Apply in faulty_service"),
                                     Not(HasSubstr("\n\n"))));
    Must(environment.Close());
  }
}

TEST_F(DiagnosisTest, SuspendedServiceIsNotCalledSlow) {
  Environment environment =
      Deep(faulty_, {.call_timeout = absl::Seconds(2), .stop_grace = absl::Hours(1)});
  kill(environment.pid(), SIGSTOP);
  while (Must(internal::ReadProcess(environment.pid())).state != 'T') std::this_thread::yield();
  const ServiceError error = ErrorOf(environment.Step("add"));
  EXPECT_EQ(error.cause(), ServiceError::TIMED_OUT);
  EXPECT_THAT(error.hint(), HasSubstr("SIGSTOP"));
}

TEST_F(DiagnosisTest, PortThatNeverAnswers) {
  const ServiceError error = Failure(WritePython("svc.py", R"(import socket, sys, time
server = socket.create_server(("127.0.0.1", 0))
with open(sys.argv[-1].partition("=")[2] + "/port.txt", "w") as file: print(server.getsockname()[1], file=file)
def load_model(): time.sleep(1000)
load_model())"),
                                     {.start_timeout = absl::Seconds(4)});
  EXPECT_THAT(error, Is(ServiceError::TIMED_OUT, "to port.txt, but does not answer there"));
  EXPECT_THAT(error.stack(), StartsWith("load_model in Python at " + Path("svc.py:5")));
  EXPECT_EQ(error.stderr_tail(), "");
}

TEST_F(DiagnosisTest, RefusedBenchmarkDoesNotEndASweep) {
  Environment environment = Deep(faulty_);
  const pid_t pid = environment.pid();
  const ServiceError error =
      ErrorOf(environment.Reset({.benchmark = BenchmarkFromUri("bad-v0/0")}));
  EXPECT_THAT(error, Is(ServiceError::REJECTED, "on benchmark://bad-v0/0"));
  EXPECT_EQ(error.report(), "");
  Must(environment.Reset({.benchmark = BenchmarkFromUri("bad-v0/1")}));
  EXPECT_EQ(environment.pid(), pid);
}

TEST_F(DiagnosisTest, KillIsForMemoryOnlyIfTheCounterRose) {
  for (const std::string file : {"v2/memory.events", "v1/memory.oom_control"}) {
    for (const int kills : {4, 5}) {
      WriteFile(file, "oom_kill_disable 0\noom_kill 4\n");
      Service service = Must(StartProgram(
          {faulty_}, {.variables = {{"SPOTTER_MEMORY_CGROUP", Path(file.substr(0, 2))}}}));
      WriteFile(file, absl::StrCat("oom_kill_disable 0\noom_kill ", kills, "\n"));
      kill(service.pid(), SIGKILL);
      EXPECT_THAT(ErrorOf(service.GetVersion()),
                  Is(kills == 4 ? ServiceError::KILLED : ServiceError::OUT_OF_MEMORY, "SIGKILL"));
    }
  }
}

}  // namespace
}  // namespace spotter::test
