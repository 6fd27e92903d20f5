#include <csignal>

#include "base/text.h"
#include "supervisor/error/diagnose_exit.h"
#include "supervisor/error/errors.h"
#include "tests/support/assertions.h"

namespace spotter::test {
namespace {

ServiceError Exited(int code, std::string_view text) {
  return internal::DiagnoseExit(ServiceError::START, {"svc", "early", code, 0, text});
}

ServiceError Signalled(int signal, std::string_view text) {
  return internal::DiagnoseExit(ServiceError::START, {"svc", "early", std::nullopt, signal, text});
}

TEST(DiagnoseExitTest, KeepsExitCodesAndSignalsApart) {
  EXPECT_EQ(Exited(11, "").summary(), "svc exited with code 11 early");
  EXPECT_FALSE(Exited(11, "").has_signal());
  EXPECT_TRUE(Exited(0, "").has_exit_code());
  EXPECT_EQ(Signalled(SIGSEGV, "").summary(), "svc crashed (SIGSEGV) early");
  EXPECT_FALSE(Signalled(SIGSEGV, "").has_exit_code());
  EXPECT_THAT(Signalled(SIGTERM, ""), Is(ServiceError::KILLED, "SIGTERM"));
}

TEST(DiagnoseExitTest, NamesWhatTheLoaderMissed) {
  EXPECT_THAT(Exited(127, "./svc: symbol lookup error: ./svc: undefined symbol: frob\n"),
              Is(ServiceError::MISSING_LIBRARY, "symbol frob"));
  EXPECT_THAT(
      Exited(1, "./svc: /lib/libc.so.6: version `GLIBC_2.99' not found (required by ./svc)\n"),
      Is(ServiceError::MISSING_LIBRARY, "GLIBC_2.99 in /lib/libc.so.6"));
}

TEST(DiagnoseExitTest, NamesAPythonException) {
  const ServiceError error =
      Exited(1,
             "Traceback (most recent call last):\n  File \"s.py\", line 1\n    import x\n"
             "ModuleNotFoundError: No module named 'x'\n");
  EXPECT_THAT(error,
              Is(ServiceError::UNCAUGHT_EXCEPTION, "ModuleNotFoundError (No module named 'x')"));
  EXPECT_EQ(error.exit_code(), 1);
}

TEST(DiagnoseExitTest, AMessageThatWasSurvivedIsNotTheCause) {
  const std::string message =
      "helper: error while loading shared libraries: libz.so: no such file\n";
  EXPECT_EQ(Exited(127, message).cause(), ServiceError::MISSING_LIBRARY);
  EXPECT_EQ(Exited(127, message + "carrying on\n").cause(), ServiceError::EXITED);
  EXPECT_EQ(Signalled(SIGSEGV, message).cause(), ServiceError::CRASHED);
}

TEST(DiagnoseExitTest, WarningsAreNoCauses) {
  EXPECT_THAT(Exited(1, "a.c:3:5: runtime error: signed integer overflow\n"),
              Is(ServiceError::EXITED, "code 1"));
  EXPECT_THAT(Exited(5, "unknown cache in working_dir, ignoring\n"),
              Is(ServiceError::EXITED, "code 5"));
  EXPECT_THAT(Exited(2, "svc: error: unrecognized arguments: --working_dir=/w\n"),
              Is(ServiceError::EXITED, "the flag --working_dir"));
}

TEST(DiagnoseExitTest, SaysWhenTheEvidenceDoesNotDecide) {
  const ServiceError error = Exited(1, "LLVM ERROR: out of registers\ntrying another target\n");
  EXPECT_EQ(error.cause(), ServiceError::EXITED);
  EXPECT_THAT(error.hint(), AllOf(HasSubstr("out of registers"), HasSubstr("nothing shows")));
}

TEST(DiagnoseExitTest, NamesARustPanic) {
  const std::string panic =
      "\nthread 'main' (71) panicked at src/main.rs:2:5:\nno such pass\n"
      "note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace\n";
  for (const ServiceError& error : {Exited(101, panic), Signalled(SIGABRT, panic)}) {
    EXPECT_THAT(error, Is(ServiceError::UNCAUGHT_EXCEPTION, "at src/main.rs:2:5 (no such pass)"));
  }
}

TEST(DiagnoseExitTest, LooksPastTheStackThatACrashHandlerPrints) {
  EXPECT_THAT(Signalled(SIGABRT,
                        "LLVM ERROR: Broken module\nPLEASE submit a bug report\nStack dump:\n"
                        "0.\tProgram arguments: opt\n #0 0x00007f llvm::sys::PrintStackTrace\n"),
              Is(ServiceError::CHECK_FAILED, "LLVM fatal error (Broken module)"));
  EXPECT_THAT(
      Signalled(SIGABRT,
                "svc: a.cc:3: f: Assertion `n > 0' failed.\n*** Aborted at 17 (unix time) ***\n"
                "PC: @ 0x0 (unknown)\n*** SIGABRT (@0x1) received by PID 1\n    @ 0x7f abort\n"),
      Is(ServiceError::CHECK_FAILED, "`n > 0`"));
}

TEST(DiagnoseExitTest, SeesThroughAShellOnlyIfTheShellSaysSo) {
  EXPECT_EQ(Exited(139, "Segmentation fault\n").signal(), "SIGSEGV");
  EXPECT_EQ(Exited(139, "").exit_code(), 139);
}

TEST(DiagnoseExitTest, AShortageIsTheMachinesFault) {
  const std::string traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1\n";
  EXPECT_THAT(Exited(1, "svc: cannot write pid.txt: No space left on device").hint(),
              HasSubstr("TMPDIR"));
  for (const ServiceError& error :
       {Exited(1, traceback + "OSError: [Errno 24] Too many open files: 'x'"),
        Exited(1, traceback + "RuntimeError: can't start new thread"),
        Exited(127,
               "svc: error while loading shared libraries: libm.so.6: cannot open shared object "
               "file: Error 24"),
        Exited(1, "libgomp: Thread creation failed: Resource temporarily unavailable"),
        Signalled(SIGABRT,
                  "terminate called after throwing an instance of 'std::system_error'\n"
                  "  what():  Resource temporarily unavailable"),
        Signalled(SIGINT,
                  "OpenBLAS blas_thread_init: pthread_create failed for thread 1 of 2: "
                  "Resource temporarily unavailable\nOpenBLAS blas_thread_init: RLIMIT_NPROC 1")}) {
    EXPECT_EQ(error.cause(), ServiceError::SYSTEM) << error.summary();
    EXPECT_TRUE(error.retryable());
  }
}

TEST(DiagnoseExitTest, AShortageThatWasSurvivedOrOnlyQuotedIsNotTheCause) {
  EXPECT_EQ(Signalled(SIGSEGV, "log: No space left on device").cause(), ServiceError::CRASHED);
  EXPECT_EQ(Exited(1, "log: No space left on device\nbad flag").cause(), ServiceError::EXITED);
  EXPECT_EQ(Exited(1, "read: Resource temporarily unavailable").cause(), ServiceError::EXITED);
  EXPECT_EQ(Exited(1, "a.c:1: error: Too many open files configured").cause(),
            ServiceError::EXITED);
  EXPECT_EQ(Exited(1, "failed: expected 'Too many open files', got 'ok'").cause(),
            ServiceError::EXITED);
  EXPECT_EQ(Exited(1, "puts(\"No space left on device\");").cause(), ServiceError::EXITED);
}

TEST(ServiceErrorTest, TravelsWholeInAStatus) {
  ServiceError error = Signalled(SIGABRT, "");
  error.set_stderr_tail(internal::ValidUtf8("bad \xff byte"));
  const absl::Status status = internal::ToStatus(error);
  EXPECT_EQ(GetServiceError(status).SerializeAsString(), error.SerializeAsString());
  EXPECT_THAT(status.message(), HasSubstr("bad \uFFFD byte"));
  EXPECT_EQ(GetServiceError(absl::InternalError("plain")).summary(), "plain");
}

TEST(ServiceErrorTest, RendersAChildsOutputAsText) {
  ServiceError error = Signalled(SIGSEGV, "");
  error.set_stderr_tail("one\n\x1b[2Jtwo\r\xc2\x9b!\n");
  error.add_command("my service");
  error.set_hint("Fix it.");
  EXPECT_EQ(Render(error),
            "svc crashed (SIGSEGV) early\n"
            "  stderr   one\n"
            "           \\x1b[2Jtwo\\x0d\\x9b!\n"
            "  command  'my service'\n"
            "  hint     Fix it.\n");
}

TEST(TextTest, AbbreviatesBetweenCharacters) { EXPECT_EQ(internal::Abbreviate("aéé", 2), "a…"); }

TEST(TextTest, QuotesForAShell) {
  EXPECT_EQ(internal::ShellJoin({"run", "", "a*2", "it's $x"}), R"(run '' 'a*2' 'it'\''s $x')");
}

}  // namespace
}  // namespace spotter::test
