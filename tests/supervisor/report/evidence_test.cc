// Failures whose signal or message alone would point the wrong way.

#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "supervisor/error/diagnose_refusal.h"
#include "supervisor/error/diagnoses.h"
#include "supervisor/report/stack_text.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

class EvidenceTest : public CleanTest {
 protected:
  std::string ProgramInC(const std::string& source) const {
    std::vector<std::string> flags;
    for (const char* header : {"fcntl.h", "pthread.h", "signal.h", "stdio.h", "stdlib.h",
                               "sys/mman.h", "sys/wait.h", "unistd.h"}) {
      flags.push_back(absl::StrCat("-include", header));
    }
    return Compile("svc.c", source, flags);
  }

  ServiceError FailureOfC(const std::string& source, const ServiceOptions& options = {}) const {
    return ErrorOf(StartProgram({ProgramInC(source)}, options));
  }

  ServiceError FailureOfPython(const std::string& source,
                               const ServiceOptions& options = {}) const {
    return ErrorOf(StartProgram({WritePython("svc.py", source)}, options));
  }

  static ServiceError Refusal(const std::string& message) {
    return internal::DiagnoseRefusal(ServiceError::CALL, "svc", "Step",
                                     absl::InternalError(message));
  }
};

TEST_F(EvidenceTest, TrapIsNotCodeForAnotherCpu) {
  EXPECT_THAT(FailureOfC("int main() { __builtin_trap(); }").hint(),
              AllOf(HasSubstr("trap instruction"), Not(HasSubstr("another CPU"))));
  // This is vprotd, of AMD's XOP, which no CPU has had since 2016.
  EXPECT_THAT(
      FailureOfC(R"(int main() { asm(".byte 0x8f, 0xe8, 0x78, 0xc2, 0xc0, 1"); })").hint(),
      AllOf(StartsWith(Path("svc") + " was built for another CPU"), Not(HasSubstr("trap"))));
  // This instruction has never existed in 64-bit mode.
  EXPECT_THAT(FailureOfC(R"(int main() { asm(".byte 0x06"); })").hint(),
              AllOf(HasSubstr("likely causes"), HasSubstr("2. It jumped into data")));
  EXPECT_THAT(internal::Diagnose({.ending = -SIGILL,
                                  .fault = {.code = ILL_ILLOPN, .instruction = 0x62},
                                  .cpu = {.avx512 = false}})
                  .hint,
              HasSubstr("AVX-512"));
}

TEST_F(EvidenceTest, TruncatedMappingIsNamedWhoeverHandlesTheSignalFirst) {
  const std::string file = WriteFile("weights", std::string(8192, 'w'));
  const std::string hint = "mapping of " + file + " past the end";
  EXPECT_THAT(FailureOfC("int main() { int fd = open(\"" + file + R"(", O_RDWR);
    char* bytes = mmap(0, 8192, PROT_READ, MAP_SHARED, fd, 0); ftruncate(fd, 0); return bytes[5000]; })")
                  .hint(),
              HasSubstr(hint));
  // Python's faulthandler gets the signal first, and raises it again without its address.
  WriteFile("weights", std::string(8192, 'w'));
  EXPECT_THAT(FailureOfPython("import mmap\nfile = open('" + file +
                              "', 'r+b')\n"
                              "view = mmap.mmap(file.fileno(), 0); file.truncate(0); view[5000]\n")
                  .hint(),
              HasSubstr(hint));
}

TEST_F(EvidenceTest, EachFaultSaysWhatTheProgramDid) {
  for (const auto& [statement, hint] : std::vector<std::pair<std::string, std::string>>{
           {"*(int*)24 = 0;", "null pointer (address 0x18)"},
           {"*(char*)\"constant\" = 0;", "wrote to read-only memory of " + Path("svc")},
           {"*(int*)0xdeadbeefdeadbeef = 0;", "1. It used a corrupt pointer"},
           {"int* p = mmap(0, 9, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); munmap(p, 9); *p = 0;",
            "was freed"},
           {"((void (*)())\"constant\")();", "which holds no code"},
           {"volatile int zero = 0; return 7 / zero;", "by zero"},
           {"int ends[2]; pipe(ends); close(ends[0]); write(ends[1], ends, 1);", "reader had gone"},
           {R"(fputs("error: no licence\nPress Enter\n", stderr); abort();)",
            "last words include \"error: no licence\""}}) {
    EXPECT_THAT(FailureOfC("int main() {" + statement + "}").hint(), HasSubstr(hint));
  }
}

TEST_F(EvidenceTest, CrashWithNoDescriptorLeftSaysSoAndHasItsStack) {
  const std::string library = Compile("leak.so.c", R"(#include <stdio.h>
    void load() { for (;;) fgetc(fopen("/dev/null", "r")); })",
                                      {"-shared", "-fPIC"});
  const ServiceError error = FailureOfPython(
      "import ctypes, resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (64, "
      "64))\nctypes.CDLL('" +
      library + "').load()");
  EXPECT_THAT(error.hint(), StartsWith("It had used all of its descriptors"));
  EXPECT_THAT(error.stack(), HasSubstr("load in leak.so"));
}

TEST_F(EvidenceTest, OverwrittenStackIsNamedUnderPythonToo) {
  const std::string library =
      Compile("smash.so.c", R"(#include <string.h>
    void parse() { char name[8]; volatile int size = 200; memset(name, 'A', size); })",
              {"-shared", "-fPIC", "-fno-stack-protector", "-U_FORTIFY_SOURCE"});
  const ServiceError error =
      FailureOfPython("import ctypes\nctypes.CDLL('" + library + "').parse()");
  EXPECT_THAT(error.hint(), StartsWith("A buffer on the stack overflowed"));
  EXPECT_THAT(error.stack(), StartsWith("parse in smash.so"));
}

TEST_F(EvidenceTest, MessageThatIsOnlyQuotedOrWasSurvivedIsNoCause) {
  EXPECT_EQ(Refusal("KeyError: bad token 'out of memory'").hint(), "");
  EXPECT_EQ(Refusal("Failed: it said\n  File \"child.py\", line 1, in f\nOSError\n" +
                    std::string(70000, 'x') + "\n  File \"svc.py\", line 9, in apply\n    check()")
                .stack(),
            "apply in Python at svc.py:9");
  EXPECT_THAT(FailureOfC(R"(int main() {
    fputs("OpenBLAS blas_thread_init: pthread_create failed: Resource temporarily unavailable\nready\n", stderr);
    *(int*)8 = 0; })")
                  .hint(),
              HasSubstr("null pointer"));
}

TEST_F(EvidenceTest, WorkerThatDiedIsNamedBehindItsSymptom) {
  const std::string library =
      Compile("sim.so.c", "void step() { *(int*)8 = 0; }", {"-shared", "-fPIC"});
  const ServiceError error = FailureOfPython(
      "import ctypes, multiprocessing as mp\nours, theirs = mp.Pipe()\n"
      "mp.Process(target=ctypes.CDLL('" +
      library + "').step).start()\ntheirs.close()\nours.recv()");
  EXPECT_THAT(error, Is(ServiceError::UNCAUGHT_EXCEPTION, "EOFError"));
  EXPECT_THAT(error.hint(), AllOf(StartsWith("A worker process of the service has died"),
                                  HasSubstr("(SIGSEGV)"), HasSubstr("in step in sim.so")));
}

TEST_F(EvidenceTest, LimitInForceIsNamed) {
  const std::string hungry = Compile("hungry.cc", "int main() { return *new char[1 << 30]; }");
  const auto under = [](const std::string& limits, const std::string& program) {
    return ErrorOf(StartProgram({"/bin/sh", "-c", limits + R"(; exec "$0" "$@")", program}));
  };
  const ServiceError memory = under("ulimit -v 524288", hungry);
  EXPECT_THAT(memory, Is(ServiceError::OUT_OF_MEMORY, "bad_alloc"));
  EXPECT_THAT(memory.hint(), HasSubstr("1. It reached a limit: `ulimit -v` is 512 MiB"));

  const ServiceError thread =
      under("ulimit -s 1048576; ulimit -v 524288",
            Compile("threads.cc", "#include <thread>\nint main() { std::thread([] {}).join(); }",
                    {"-pthread"}));
  EXPECT_EQ(thread.cause(), ServiceError::SYSTEM);
  EXPECT_THAT(thread.hint(), AllOf(HasSubstr("--cpus"), HasSubstr("`ulimit -s` is 1024 MiB")));

  EXPECT_THAT(
      under("ulimit -f 64", ProgramInC("int main() { ftruncate(fileno(tmpfile()), 1 << 20); }"))
          .hint(),
      HasSubstr("`ulimit -f` is 32 KiB"));
}

TEST_F(EvidenceTest, ImportThatDoesNotFitNamesThePackage) {
  std::filesystem::create_directories(Path("site-packages/solver"));
  const std::string prologue = "import sys; sys.path.append('" + Path("site-packages") + "')\n";
  Compile("site-packages/solver/fast.so.c",
          "void gone(); void* PyInit_fast() { gone(); return 0; }", {"-shared", "-fPIC"});
  const ServiceError symbol = FailureOfPython(prologue + "import solver.fast");
  EXPECT_THAT(symbol, Is(ServiceError::MISSING_LIBRARY, "undefined symbol: gone"));
  EXPECT_THAT(symbol.hint(), StartsWith("The package solver was built against another version"));

  // Cython's modules raise this as they are imported.
  WriteFile("site-packages/solver/old.py",
            "raise ValueError('numpy.dtype size changed, may indicate binary incompatibility.')");
  EXPECT_THAT(FailureOfPython(prologue + "import solver.old").hint(),
              StartsWith("The package solver was built for another version of numpy"));
  WriteFile("site-packages/solver/__init__.py", "");
  EXPECT_THAT(FailureOfPython(prologue + "from solver import removed").hint(),
              StartsWith("The installed version of solver does not fit"));
  EXPECT_THAT(FailureOfPython("import absent").hint(), HasSubstr("absent is not installed"));
}

TEST_F(EvidenceTest, WrapperThatRaisesTheSignalAgainDoesNotHideTheStack) {
  const std::string program = ProgramInC("void lower() { *(int*)8 = 0; } int main() { lower(); }");
  EXPECT_THAT(ErrorOf(StartProgram({"timeout", "100", program})).stack(),
              StartsWith("lower in svc"));
}

TEST_F(EvidenceTest, TwoNativeBugsBehindOnePythonLineAreTwoFailures) {
  const std::string library =
      Compile("bugs.so.c", "void fold() { *(int*)8 = 0; }\nvoid sink() { *(int*)8 = 0; }",
              {"-shared", "-fPIC"});
  const std::string source =
      "import ctypes, os\ndef run(): ctypes.CDLL('" + library + "')[os.environ['BUG']]()\nrun()\n";
  const ServiceError fold = FailureOfPython(source, {.variables = {{"BUG", "fold"}}});
  const ServiceError sink = FailureOfPython(source, {.variables = {{"BUG", "sink"}}});
  EXPECT_THAT(fold.stack(),
              AllOf(StartsWith("fold in bugs.so"),
                    HasSubstr("run in Python at " + Path("svc.py:3")), Not(HasSubstr("_PyEval"))));
  EXPECT_NE(internal::FailureKey(fold), internal::FailureKey(sink));
}

TEST_F(EvidenceTest, ReportWithPythonFramesFirstMatchesTheSameCrashToday) {
  ServiceError old;
  old.set_stack(
      "run in Python at a.py:3\n\nfold in bugs.so\n_PyEval_EvalFrameDefault in python3.12");
  ServiceError today;
  today.set_stack("fold in bugs.so\nrun in Python at a.py:3");
  EXPECT_EQ(internal::FailureKey(old), internal::FailureKey(today));
}

TEST_F(EvidenceTest, HangShowsTheBusyWorkerFirst) {
  const ServiceOptions soon{.start_timeout = absl::Seconds(4)};
  EXPECT_THAT(FailureOfC(R"(void* spin(void* p) { for (;;); }
    int main() { pthread_t t; pthread_create(&t, 0, spin, 0); pthread_join(t, 0); })",
                         soon)
                  .stack(),
              AllOf(StartsWith("spin in svc"), HasSubstr("main in svc")));
}

TEST_F(EvidenceTest, HangShowsTheBusyChildFirst) {
  const std::string child =
      Compile("solver.c", "void search() { for (;;); } int main() { search(); }");
  const ServiceError error = FailureOfC("int main() { system(\"" + child + " --deep; true\"); }",
                                        {.start_timeout = absl::Seconds(4)});
  EXPECT_THAT(error.hint(),
              AllOf(StartsWith("Its child was busy"), HasSubstr(child + " --deep\n")));
  // Yama may forbid the trace.
  if (ReadFile("/proc/sys/kernel/yama/ptrace_scope").value_or("0\n") == "0\n") {
    EXPECT_THAT(error.stack(), StartsWith("search in solver"));
  }
}

TEST_F(EvidenceTest, ErrorNamesTheOneActionOrObservationThatWasRunning) {
  Environment environment = Must(Make(FaultySpec(), {}, {.observation_space = "fatal"}));
  Must(environment.Reset());
  EXPECT_THAT(ErrorOf(environment.Multistep({"add", "crash", "noop"})).summary(),
              EndsWith("during Step, on action 2 (crash)"));
  const ServiceError refusal = ErrorOf(environment.Multistep({"refuse", "noop"}));
  EXPECT_THAT(refusal.summary(), EndsWith("on action 1 (refuse)"));
  EXPECT_EQ(refusal.benchmark(), "");
  EXPECT_THAT(ErrorOf(environment.Multistep({"add", "add"})).summary(),
              EndsWith("on the observation fatal after actions 1 to 2"));
}

TEST_F(EvidenceTest, CudaErrorCountsOnlyIfACallFailedWithIt) {
  for (const char* failure :
       {"cuLaunchKernel failed: CUDA_ERROR_ILLEGAL_ADDRESS",
        "RuntimeError: CUDA error: an illegal memory access was encountered\nCUDA kernel errors",
        "CUDARuntimeError: cudaErrorIllegalAddress: an illegal memory access was encountered"}) {
    EXPECT_EQ(Refusal(failure).cause(), ServiceError::CUDA_FAILED) << failure;
  }
  for (const char* mention :
       {"RuntimeError: kernel.cu(3): error: identifier \"CUDA_ERROR_ILLEGAL_ADDRESS\" is undefined",
        "a.c:1:3: error: CUDA_ERROR_LAUNCH_FAILED undeclared\n 1 | f(CUDA_ERROR_LAUNCH_FAILED);",
        "KeyError: 'CUDA_ERROR_ILLEGAL_ADDRESS'",
        "RuntimeError: unknown name CUDA_ERROR_ILLEGAL_ADDRESS in it",
        "OutOfMemoryError: CUDA out of memory."}) {
    EXPECT_EQ(Refusal(mention).cause(), ServiceError::REJECTED) << mention;
  }
}

}  // namespace
}  // namespace spotter::test
