#include "supervisor/error/last_words.h"

#include <csignal>

#include "supervisor/error/errors.h"

namespace spotter::internal {
namespace {

constexpr int kAbort = -SIGABRT;

constexpr char kFixTheThrow[] =
    "The service's own code raised this. Fix what its message names, or catch it there.";
constexpr char kFixTheCheck[] = "The service found its own state to be wrong. See the check there.";
constexpr char kInstallTheLibrary[] =
    R"(Install the package that provides \1, or add its directory to LD_LIBRARY_PATH.)";
constexpr char kTerminate[] = "terminate";

constexpr LastWords kLastWords[] = {
    // The loader.
    {ServiceError::MISSING_LIBRARY, 127, R"(error while loading shared libraries: (\S.*?): (.*))",
     R"(could not load \1 (\2))", kInstallTheLibrary},
    {ServiceError::MISSING_LIBRARY, 127, R"(symbol lookup error: (.*?): undefined symbol: (.*))",
     R"(could not find the symbol \2)",
     R"(A library is not the version that \1 was built with. `ldd -r` on it shows which load.)"},
    {ServiceError::MISSING_LIBRARY, 1,
     R"(: ([^:\n]+): version `(\S+)' not found \(required by .*(?:\n.*' not found \(.*)*)",
     R"(could not find version \2 in \1)",
     R"(\1 is older than the one that the service was built with. Update it, or rebuild.)"},

    // Our own services, which need a compiler.
    {ServiceError::PROGRAM_NOT_FOUND, 127, R"(Missing program: (.*)\nTo fix that: (.*))",
     R"(could not find \1)", R"(\2)"},
    {ServiceError::MISSING_LIBRARY, 127, R"(Missing library: (.*)\nTo fix that: (.*))",
     R"(could not load \1)", R"(\2)"},
    {ServiceError::SYSTEM, 1, R"((?m:^)host fault: (.*))", R"(gave up (\1))", kInterferenceHint},

    // env, shells and interpreters.
    {ServiceError::PROGRAM_NOT_FOUND, 127,
     R"(env: (?:'|‘)?([^\s'‘]*/\S*?)(?:'|’)?: No such file.*)", R"(could not find the program \1)",
     "Correct its path in the script."},
    {ServiceError::BAD_INTERPRETER, 127,
     R"(env: (?:'|‘)?(.*?)\\r(?:'|’)?: No such file.*(?:\n.*env: .*)?)",
     R"(has Windows (CRLF) line ends, so \1 was not found)",
     "Convert the script to Unix line ends, with dos2unix for example."},
    {ServiceError::BAD_INTERPRETER, 127,
     R"(env: (?:'|‘)?(.*?)(?:'|’)?: No such file.*(?:\n.*env: .*)?)",
     R"(could not find its interpreter \1)",
     R"(Install \1, put it on PATH, or correct the script's #! line.)"},
    {ServiceError::PROGRAM_NOT_FOUND, 127,
     R"(\d: (?:exec: )?(.*): (?:(?:command )?not found|No such file or directory))",
     R"(could not find the program \1)", R"(Install \1, or correct its path in the script.)"},
    {ServiceError::NOT_EXECUTABLE, 126, R"(\d: (?:exec: )?(.*): Permission denied)",
     R"(could not run \1)", R"(Give \1 run permission with `chmod +x`.)"},
    {ServiceError::PROGRAM_NOT_FOUND, 2, R"(can't open file '(.*)': \[Errno 2\].*)",
     R"(could not find the script \1)", "Check the path."},
    {ServiceError::EXITED, kAnyFailure,
     R"((?i:unknown|unrecognized) (?:command line flag|arguments?|option)\W.*?)"
     R"(\b(working_dir|alsologtostderr).*(?:\nPass --help.*)?)",
     R"(does not know the flag --\1)",
     R"(CompilerGym's launch contract has that flag. Accept it, or drop it in a wrapper script.)"},

    // Exceptions.
    {ServiceError::UNCAUGHT_EXCEPTION, kAbort,
     R"(terminate called after throwing an instance of '(.*)'(?:\n\s+what\(\):\s+(.*))?)",
     R"(threw an uncaught \1 (\2))", kFixTheThrow, kTerminate},
    {ServiceError::UNCAUGHT_EXCEPTION, kAbort,
     R"(terminating (?:with|due to) uncaught exception of type (\S+?)(?:: (.*)|(?m:$)))",
     R"(threw an uncaught \1 (\2))", kFixTheThrow, kTerminate},
    {ServiceError::MISSING_LIBRARY, 1,
     R"((?m:^)  File ".*\n(?: .*\n)*(?:Import|OS)Error: (\S+): cannot open shared object file.*)",
     R"(could not load \1)", kInstallTheLibrary, nullptr, /*is_traceback=*/true},
    {ServiceError::UNCAUGHT_EXCEPTION, 1,
     R"((?m:^)  File ".*\n(?: .*\n)*([\w.<>]+)(?:: (.*)|(?m:$)))", R"(raised an uncaught \1 (\2))",
     kFixTheThrow, nullptr, /*is_traceback=*/true},
    {ServiceError::UNCAUGHT_EXCEPTION, 101, R"((?s:.*)thread '.*panicked at (\S+):\n(.*)(?s:.*))",
     R"(panicked at \1 (\2))", kFixTheThrow},
    {ServiceError::UNCAUGHT_EXCEPTION, kAbort,
     R"(thread '.*panicked at (\S+):\n(.*)(?:\nnote: .*)?)", R"(panicked at \1 (\2))", kFixTheThrow,
     "panic"},
    {ServiceError::CRASHED, kAbort, R"(has overflowed its stack\nfatal runtime error: .*)",
     "overflowed its stack", "Look for endless recursion."},

    // Checks.
    {ServiceError::CHECK_FAILED, kAbort, R"(Assertion [`'](.*)' failed\.)",
     R"(failed the assertion `\1`)", kFixTheCheck, "assert"},
    {ServiceError::CHECK_FAILED, kAbort, R"((?m:^)F\d{4,8} [\d:.]+ +\d+ (\S+)\] (.*?) *(?m:$))",
     R"(failed a check at \1 (\2))", kFixTheCheck, "LogMessage"},
    {ServiceError::CHECK_FAILED, kAbortOrOne,
     R"(LLVM ERROR: (inconsistency in registered CommandLine options))",
     R"(hit an LLVM fatal error (\1))",
     "LLVM is in the process twice, as when one library links it statically and another "
     "dynamically. Link one shared LLVM everywhere, or hide the static copy's symbols.",
     "report_fatal_error"},
    {ServiceError::CHECK_FAILED, kAbortOrOne, R"(LLVM ERROR: (.*))",
     R"(hit an LLVM fatal error (\1))",
     "LLVM gave up, most often because of a bug that this input meets. Avoid the action, or try "
     "another version of LLVM.",
     "report_fatal_error"},
    {ServiceError::CHECK_FAILED, kAbort,
     R"(OMP: Error #15: Initializing (\S+), but found (\S+) already initialized.*(?:\nOMP: .*)*)",
     R"(loaded two OpenMP runtimes (\1 and \2))",
     "Two of its libraries each bring an OpenMP runtime. Install both from one source, such as "
     "conda-forge. KMP_DUPLICATE_LIB_OK=TRUE skips the check, but results may then be wrong."},
    {ServiceError::CHECK_FAILED, kAbort, R"(UNREACHABLE executed at (.*)!)",
     R"(reached llvm_unreachable at \1)", kFixTheCheck, "llvm_unreachable"},
    {ServiceError::CHECK_FAILED, kAnyFailure,
     R"(SUMMARY: ([A-T]\w*Sanitizer): (.*)(?:(?s:.*)==\d+==ABORTING|\n=+(?:\nThreadSanitizer: .*)?)?)",
     R"(was stopped by \1 (\2))", "Fix the fault that it found."},
    // UBSan may continue after this message, and exit code 1 is ambiguous, so only an abort counts.
    {ServiceError::CHECK_FAILED, kAbort, R"((\S+:\d+): runtime error: (.*))",
     R"(was stopped by UndefinedBehaviorSanitizer at \1 (\2))", "Fix the fault at that line.",
     "ubsan"},
    {ServiceError::CRASHED, kAbort,
     R"((?m:^)((?:\w*(?:alloc|free|chunk)\w*\(\): |double free|corrupted |\*\*\* (?:stack|buffer) ).*))",
     R"(corrupted its memory (\1))",
     "The stack shows where that was noticed. Build it with -fsanitize=address to see where it was "
     "done."},
};

}  // namespace

std::span<const LastWords> KnownLastWords() { return kLastWords; }

}  // namespace spotter::internal
