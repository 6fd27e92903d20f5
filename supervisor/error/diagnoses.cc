#include "supervisor/error/diagnoses.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <span>
#include <vector>

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/shortage.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/signals.h"

namespace spotter::internal {
namespace {

// A diagnosis returns nothing if the evidence does not fit it.
using MaybeFinding = std::optional<Finding>;
using Diagnosis = MaybeFinding (*)(const Evidence&);

// Helpers for the diagnoses.

// Lists the causes that fit the evidence. Empty ones are left out.
std::string LikelyCauses(std::vector<std::string> causes) {
  std::erase(causes, "");
  if (causes.size() == 1) return causes.front();
  std::string text = "The likely causes, in order:";
  for (size_t i = 0; i < causes.size(); ++i) absl::StrAppend(&text, "\n", i + 1, ". ", causes[i]);
  return text;
}

// Returns text such as "`ulimit -v` is 512 MiB", or "" for a limit that is not set.
std::string SizeLimit(char flag, std::optional<uint64_t> bytes) {
  if (!bytes) return "";
  const bool large = *bytes >= 4 << 20;
  return absl::StrFormat("`ulimit -%c` is %d %s", flag, *bytes >> (large ? 20 : 10),
                         large ? "MiB" : "KiB");
}

std::string MemoryLimit(const ResourceLimits& limits) {
  return limits.address_space ? SizeLimit('v', limits.address_space) : SizeLimit('d', limits.data);
}

std::string_view LastLine(const Evidence& evidence) {
  return evidence.output.substr(evidence.output.rfind('\n') + 1);
}

// Returns the message that ended the process. Where no message is known to be fatal, the last line
// counts instead, but only for a process that chose to exit or to abort.
std::string_view FinalMessage(const Evidence& evidence) {
  if (evidence.fatal_message) return evidence.fatal_message->what;
  return evidence.ending > 0 || evidence.ending == -SIGABRT ? LastLine(evidence) : "";
}

// Makes a finding whose summary is `message`, which is part of the process's output.
Finding FromMessage(ServiceError::Cause cause, const Evidence& evidence, std::string_view message,
                    std::string hint) {
  const bool whole = evidence.fatal_message && evidence.fatal_message->what == message;
  return {cause, whole ? std::string(message) : absl::StrCat("gave up (", message, ")"),
          std::move(hint)};
}

Finding Crashed(const Evidence& evidence, std::string hint) {
  return {ServiceError::CRASHED, absl::StrCat("crashed (", SignalName(-evidence.ending), ")"),
          std::move(hint)};
}

// Returns the first installed Python package that a path in `text` belongs to, or "".
std::string PackageIn(std::string_view text, std::string_view except = "") {
  const RE2 path(R"(/(?:site|dist)-packages/(\w+))");
  for (std::string package; RE2::FindAndConsume(&text, path, &package);) {
    if (package != except) return package;
  }
  return "";
}

// The diagnoses of a message.

MaybeFinding ResourceRanOut(const Evidence& evidence) {
  std::optional<Shortage> shortage = FindShortage(FinalMessage(evidence));
  // OpenBLAS says that it cannot start a thread, gives advice, and then sends itself SIGINT. That
  // signal may surface as an exception in the import that loaded OpenBLAS.
  const bool interrupted =
      evidence.ending == -SIGINT || LastLine(evidence).starts_with("OpenBLAS") ||
      RE2::PartialMatch(FinalMessage(evidence), "KeyboardInterrupt|ImportError");
  if (const size_t at = evidence.output.rfind("OpenBLAS blas_thread_init: pthread_create failed");
      !shortage && interrupted && at != std::string_view::npos) {
    shortage = FindShortage(evidence.output.substr(at));
  }
  if (!shortage) return std::nullopt;
  std::string hint = ShortageHint(shortage->error_number);
  const ResourceLimits& limits = evidence.limits;
  if (shortage->error_number == EAGAIN && !MemoryLimit(limits).empty()) {
    absl::StrAppend(&hint, "\nHere ", MemoryLimit(limits),
                    ", and each thread's stack counts against it", limits.stack ? ": " : "",
                    SizeLimit('s', limits.stack), ".");
  }
  if (shortage->error_number == EAGAIN && limits.processes)
    absl::StrAppend(&hint, "\nHere `ulimit -u` is ", *limits.processes, ".");
  return FromMessage(ServiceError::SYSTEM, evidence, shortage->line, hint);
}

MaybeFinding AllocationFailed(const Evidence& evidence) {
  const std::string_view message = FinalMessage(evidence);
  if (!RE2::PartialMatch(
          message,
          "bad_alloc|MemoryError|failed to map segment|"
          R"((?:^|[^'"])(?i:out of memory|can(?:no|')t allocate memory|memory allocation.* failed))") ||
      RE2::PartialMatch(message, "CUDA|GPU|OutOfMemoryError")) {
    return std::nullopt;
  }
  const std::string limit = MemoryLimit(evidence.limits);
  const std::string too_large = "It asked for a size that is wrong. The stack shows where.";
  if (!limit.empty()) {
    return FromMessage(
        ServiceError::OUT_OF_MEMORY, evidence, message,
        LikelyCauses({absl::StrCat("It reached a limit: ", limit,
                                   ", which counts memory that is only reserved. Raise that limit, "
                                   "or use ",
                                   OptionName("memory-limit"), " in its place."),
                      too_large}));
  }
  if (!evidence.fatal_message) return std::nullopt;
  return FromMessage(evidence.fatal_message->cause, evidence, message,
                     LikelyCauses({"It asked for more memory than this machine has. Check the "
                                   "size that it asks for.",
                                   "Other programs hold the memory that it needs."}));
}

MaybeFinding ExtensionLacksSymbol(const Evidence& evidence) {
  const std::string_view message = FinalMessage(evidence);
  std::string file;
  std::string library;
  std::string hint;
  if (RE2::PartialMatch(message, R"((?:Import|OS)Error\W+?(/.+?): undefined symbol)", &file)) {
    const std::string package = PackageIn(file);
    hint = absl::StrCat(package.empty() ? file : "The package " + package,
                        " was built against another version of a library that it uses. Rebuild "
                        "it, or install the release that matches. `ldd -r` shows what it lacks.");
  } else if (RE2::PartialMatch(message,
                               R"((?:Import|OS)Error\W+?(/.+?): version `.*required by ([^)]+))",
                               &library, &file)) {
    const std::string package = PackageIn(file);
    hint = absl::StrCat(library, " is older than the one that ", package.empty() ? file : package,
                        " was built with. Upgrade that library, load a newer copy first, or "
                        "rebuild the package here.");
  } else {
    return std::nullopt;
  }
  return FromMessage(ServiceError::MISSING_LIBRARY, evidence, message, hint);
}

MaybeFinding ExtensionNeedsOtherNumpy(const Evidence& evidence) {
  const std::string_view message = FinalMessage(evidence);
  if (!RE2::PartialMatch(
          message, R"(numpy\.\w+ size changed|numpy\S* failed to import|_ARRAY_API not found|)"
                   R"(compiled using NumPy|compiled against (?:ABI|API) version)")) {
    return std::nullopt;
  }
  std::string package = PackageIn(evidence.stack, /*except=*/"numpy");
  // A package outside site-packages is known by the directory of the file that imported numpy.
  if (package.empty()) RE2::PartialMatch(evidence.stack, R"((\w+)/\w+\.pyx?:)", &package);
  return FromMessage(
      ServiceError::MISSING_LIBRARY, evidence, message,
      absl::StrCat(package.empty() ? "An extension" : "The package " + package,
                   " was built for another version of numpy. Upgrade or rebuild it, or install the "
                   "numpy that it was built for."));
}

MaybeFinding ModuleIsMissing(const Evidence& evidence) {
  std::string module;
  const std::string_view message = FinalMessage(evidence);
  if (!evidence.fatal_message ||
      !RE2::PartialMatch(message, R"(ModuleNotFoundError\W+No module named '([\w.]+)')", &module))
    return std::nullopt;
  const size_t dot = module.find('.');
  return FromMessage(
      evidence.fatal_message->cause, evidence, message,
      LikelyCauses({dot == module.npos ? ""
                                       : absl::StrCat("The installed version of ",
                                                      module.substr(0, dot), " lacks that module."),
                    absl::StrCat("The package that provides ", module,
                                 " is not installed for the Python that runs the service.")}));
}

MaybeFinding ChildFailed(const Evidence& evidence) {
  if (!evidence.fatal_message) return std::nullopt;
  const std::string_view message = FinalMessage(evidence);
  const std::string_view top_frame = evidence.stack.substr(0, evidence.stack.find('\n'));
  std::string hint;
  if (absl::StrContains(message, "CalledProcessError")) {
    hint =
        "A program that it ran has failed. That program's own message is in the service's output, "
        "unless the service captured it.";
  } else if (absl::StrContains(message, "BrokenProcessPool") ||
             (absl::StrContains(top_frame, "/multiprocessing/") &&
              RE2::PartialMatch(message, "EOFError|BrokenPipe|ConnectionReset"))) {
    hint = "A worker process of the service has died, and this error is only the symptom. " +
           LikelyCauses({"The worker raised an exception, or crashed. See the service's output.",
                         "The worker was killed for lack of memory."});
  } else {
    return std::nullopt;
  }
  return FromMessage(evidence.fatal_message->cause, evidence, message, hint);
}

MaybeFinding RaisedInPackage(const Evidence& evidence) {
  const std::string_view message = FinalMessage(evidence);
  // Only the summary of a Python exception starts in one of these ways.
  if (!evidence.fatal_message ||
      !RE2::PartialMatch(message, R"(^raised an uncaught |^[\w.]+(?:: |$))"))
    return std::nullopt;
  // "cannot import name" cites the package's path, and any other exception is raised in its file.
  const bool lacks_name = absl::StrContains(message, "cannot import name");
  const std::string package = PackageIn(
      lacks_name ? message : evidence.stack.substr(0, evidence.stack.find('\n')), "gym_spotter");
  if (package.empty()) return std::nullopt;
  const std::string mismatch =
      absl::StrCat("The installed version of ", package,
                   " does not fit the code that uses it. `pip check` lists the known conflicts.");
  const std::string misuse =
      absl::StrCat("The package ", package, " cannot do what was asked. Its message says why.");
  const bool was_removed = lacks_name || RE2::PartialMatch(message, "module '.*' has no attribute");
  return FromMessage(evidence.fatal_message->cause, evidence, message,
                     was_removed ? mismatch : LikelyCauses({misuse, mismatch}));
}

// The diagnoses of an ending.

MaybeFinding SentByAnotherProcess(const Evidence& evidence) {
  if (evidence.fault.origin != capture::kOtherProcess) return std::nullopt;
  return Crashed(evidence,
                 "Another process sent it that signal. The stack shows where it was then.");
}

MaybeFinding KnownMessage(const Evidence& evidence) { return evidence.fatal_message; }

MaybeFinding CrashedWithNoDescriptors(const Evidence& evidence) {
  if (!evidence.fault.out_of_descriptors) return std::nullopt;
  return Crashed(evidence,
                 "It had used all of its descriptors. " +
                     LikelyCauses({"It leaks open files, and used one that it had failed to open. "
                                   "Close them, or recycle the service.",
                                   "It needs more open files than `ulimit -n` allows.",
                                   "The crash, at the top of the stack, has another cause."}));
}

MaybeFinding StackOverflowed(const Evidence& evidence) {
  if (evidence.fault.origin != capture::kStackOverflow) return std::nullopt;
  const std::string limit = SizeLimit('s', evidence.limits.stack);
  return Finding{ServiceError::CRASHED, "overflowed its stack (SIGSEGV)",
                 absl::StrCat("Look for endless recursion, or a large local array. If the stack is "
                              "only deep, raise its limit",
                              limit.empty() ? " with `ulimit -s`" : ": ", limit, ".")};
}

MaybeFinding MappedFileWasTruncated(const Evidence& evidence) {
  if (evidence.ending != -SIGBUS || evidence.fault.file_state != capture::kShorterThanMapping)
    return std::nullopt;
  return Crashed(
      evidence,
      absl::StrCat("It used a mapping of ", evidence.fault.file, " past the end of that file. ",
                   LikelyCauses({"The file was truncated or rewritten while in use. "
                                 "Replace such a file by renaming a new one over it.",
                                 "The file is incomplete, or too much of it was mapped."})));
}

MaybeFinding MappedFileHasNoRoom(const Evidence& evidence) {
  if (evidence.ending != -SIGBUS || evidence.fault.file_state != capture::kOnFullDisk)
    return std::nullopt;
  if (evidence.fault.file.starts_with("/dev/shm/")) {
    return Finding{ServiceError::SYSTEM, "crashed (SIGBUS) with no shared memory left",
                   "/dev/shm is full. Remove its old files, or make it larger: for Docker, use "
                   "--shm-size."};
  }
  return Finding{ServiceError::SYSTEM, "crashed (SIGBUS) with no disk space left",
                 absl::StrCat("It wrote to a mapping of ", evidence.fault.file,
                              ", whose disk is full. Free some space there.")};
}

MaybeFinding MappedFileFailed(const Evidence& evidence) {
  if (evidence.ending != -SIGBUS || evidence.fault.file.empty()) return std::nullopt;
  return Crashed(evidence,
                 absl::StrCat("The kernel could not supply a page of ", evidence.fault.file, ". ",
                              LikelyCauses({"The file is shorter than its mapping.",
                                            "Its disk, or the memory behind it, is full.",
                                            "Its disk or network file system has failed."})));
}

MaybeFinding DeliberateTrap(const Evidence& evidence) {
  // The instructions ud2, ud1 and ud0, with or without the prefix that Clang's sanitizers add.
  const uint32_t bytes = evidence.fault.instruction;
  const uint32_t opcode = ((bytes & 0xff) == 0x67 ? bytes >> 8 : bytes) & 0xffff;
  const bool traps = opcode == 0x0b0f || opcode == 0xb90f || opcode == 0xff0f;
  if (evidence.ending != -SIGTRAP && !(evidence.ending == -SIGILL && traps)) return std::nullopt;
  return Crashed(
      evidence,
      "It stopped itself with a trap instruction, at the top of the stack. Compilers put "
      "one after a failed check, and in place of undefined behaviour such as a missing "
      "return.");
}

MaybeFinding InstructionIsUnknown(const Evidence& evidence) {
  if (evidence.ending != -SIGILL) return std::nullopt;
  // An instruction's first byte tells which family of encodings it belongs to.
  const uint32_t prefix = evidence.fault.instruction & 0xff;
  const bool is_evex = prefix == 0x62;
  const bool is_vex = prefix == 0xc4 || prefix == 0xc5 || prefix == 0x8f;
  const char* lacking = is_evex && !evidence.cpu.avx512 ? "AVX-512"
                        : is_vex && !evidence.cpu.avx2  ? "AVX2"
                                                        : "an extension";
  const std::string code = evidence.fault.file.empty() ? "Its code" : evidence.fault.file;
  const std::string other_cpu =
      absl::StrCat(code, " was built for another CPU: it uses ", lacking,
                   ", which this one lacks. Rebuild it here, or install a build for older CPUs.");
  if (is_evex || is_vex) return Crashed(evidence, other_cpu);
  return Crashed(
      evidence,
      LikelyCauses({other_cpu, "It jumped into data, through a corrupt pointer.",
                    evidence.fault.code == 0 ? "It ran a trap, after a failed check." : ""}));
}

MaybeFinding DividedByZero(const Evidence& evidence) {
  if (evidence.ending != -SIGFPE || evidence.fault.code != FPE_INTDIV) return std::nullopt;
  return Crashed(evidence,
                 "It divided an integer by zero, or the most negative integer by -1, at the top of "
                 "the stack.");
}

MaybeFinding UsedBadAddress(const Evidence& evidence) {
  const Fault& fault = evidence.fault;
  if (evidence.ending != -SIGSEGV || fault.code == 0) return std::nullopt;
  const std::string address = absl::StrFormat("0x%x", fault.address);
  if (fault.origin == capture::kBadJump) {
    return Crashed(
        evidence,
        absl::StrCat(
            "It jumped to the address ", address, ", which holds no code. ",
            LikelyCauses(
                {"It called a null or corrupt function pointer, or a method of a freed object.",
                 "A buffer on the stack overflowed. -fsanitize=address shows which."})));
  }
  // The kernel gives no address for a general protection fault.
  if (fault.code == SI_KERNEL) {
    constexpr uint32_t kReturn = 0xc3;
    return Crashed(evidence,
                   (fault.instruction & 0xff) == kReturn
                       ? "A buffer on the stack overflowed, over the return address of the "
                         "function at the top of the stack. -fsanitize=address shows which."
                       : LikelyCauses({"It used a corrupt pointer, at the top of the stack.",
                                       "It used a vector instruction on unaligned memory."}));
  }
  if (constexpr uint64_t kNullRange = 64 << 10; fault.address < kNullRange) {
    const std::string limit = MemoryLimit(evidence.limits);
    return Crashed(
        evidence,
        absl::StrCat("It used a null pointer (address ", address, "), at the top of the stack.",
                     limit.empty() ? "" : " An allocation may have failed: " + limit + "."));
  }
  if (fault.permissions.starts_with("r-")) {
    return Crashed(evidence,
                   absl::StrCat("It wrote to read-only memory", fault.file.empty() ? "" : " of ",
                                fault.file, ", at the top of the stack."));
  }
  return Crashed(
      evidence, absl::StrCat("It used the address ", address, ", which is not its own. ",
                             LikelyCauses({"An index is out of bounds, at the top of the stack.",
                                           "The memory was freed, or its library was unloaded."})));
}

MaybeFinding SystemCallWasForbidden(const Evidence& evidence) {
  if (evidence.ending != -SIGSYS) return std::nullopt;
  return Crashed(evidence,
                 "A seccomp filter, such as a container's or a sandbox's, forbids the system call "
                 "at the top of the stack.");
}

MaybeFinding PipeWasClosed(const Evidence& evidence) {
  if (evidence.ending != -SIGPIPE) return std::nullopt;
  return Crashed(evidence,
                 "It wrote to a pipe or a socket whose reader had gone, such as a child that had "
                 "ended. Find out why that reader left.");
}

MaybeFinding PassedLimit(const Evidence& evidence) {
  const ResourceLimits& limits = evidence.limits;
  if (evidence.ending == -SIGXFSZ) {
    return Finding{
        ServiceError::KILLED, "was killed for writing too large a file (SIGXFSZ)",
        absl::StrCat("Raise the limit on a file's size: ",
                     limits.file_size ? SizeLimit('f', limits.file_size) : "`ulimit -f`", ".")};
  }
  if (evidence.ending != -SIGXCPU) return std::nullopt;
  return Finding{ServiceError::KILLED, "was killed for using too much CPU time (SIGXCPU)",
                 "Raise `ulimit -t`, which counts a service's whole life, or recycle the service."};
}

MaybeFinding KilledForMemory(const Evidence& evidence) {
  if (evidence.ending != -SIGKILL || !evidence.oom_counter_rose) return std::nullopt;
  return Finding{
      ServiceError::OUT_OF_MEMORY, "was killed for lack of memory (SIGKILL)",
      "The kernel's count of such kills rose while it ran. Run fewer services at once, or "
      "give the job more memory."};
}

MaybeFinding NeverServed(const Evidence& evidence) {
  if (evidence.ending != 0 || !evidence.was_starting || !evidence.output.empty())
    return std::nullopt;
  return Finding{ServiceError::EXITED, "exited with code 0",
                 "It ended quietly, without serving. A Python service must end with "
                 "`MySession.serve()`, and a wrapper must not put its service in the background."};
}

// Returns a sentence that quotes the last line of `output`, or "". A usage text or a prompt may
// follow the real complaint, so one of the last few lines that speaks of an error is preferred.
std::string QuoteLastWords(std::string_view output) {
  constexpr size_t kLinesToSearch = 6;
  const std::vector<std::string_view> lines = absl::StrSplit(output, '\n', absl::SkipWhitespace());
  if (lines.empty()) return "";
  std::string_view chosen = lines.back();
  for (const std::string_view line :
       std::span(lines).last(std::min(lines.size(), kLinesToSearch))) {
    if (RE2::PartialMatch(line, R"((?i)\b(?:error|fatal|failed|cannot)\b)")) chosen = line;
  }
  return absl::StrCat(" Its last words include \"", Abbreviate(chosen, 300), "\".");
}

// Says what little is known when no diagnosis fits.
Finding Unexplained(const Evidence& evidence) {
  const std::string last_words = QuoteLastWords(evidence.output);
  if (evidence.ending >= 0) {
    return {ServiceError::EXITED, absl::StrCat("exited with code ", evidence.ending),
            absl::StrCat("Nobody asked it to exit.", last_words,
                         " Its output may say why; -v shows all of it.")};
  }
  if (evidence.ending == -SIGABRT) {
    return Crashed(evidence,
                   absl::StrCat("It, or a library that it uses, chose to abort.", last_words,
                                evidence.stack.empty() ? "" : " The stack shows where."));
  }
  if (const SignalInfo* info = FindSignal(-evidence.ending); info && info->is_fault) {
    return Crashed(evidence,
                   absl::StrCat("This is probably a fault in the service",
                                evidence.stack.empty() ? "." : ", at the top of the stack."));
  }
  const bool by_sigkill = evidence.ending == -SIGKILL;
  const std::optional<uint64_t> seconds = evidence.limits.cpu_seconds;
  return {ServiceError::KILLED, absl::StrCat("was killed (", SignalName(-evidence.ending), ")"),
          "Spotter did not send that signal. " +
              LikelyCauses(
                  {by_sigkill && seconds
                       ? absl::StrCat("It used up its CPU time: `ulimit -t` is ", *seconds, " s.")
                       : "",
                   "A person, a job scheduler or another program sent it.",
                   by_sigkill ? "A program such as earlyoom, or a sandbox, killed it for using too "
                                "much memory."
                              : ""})};
}

// In each table the first diagnosis that fits is used, so the more specific ones come first.
constexpr Diagnosis kOfMessage[] = {
    ResourceRanOut,  AllocationFailed, ExtensionLacksSymbol, ExtensionNeedsOtherNumpy,
    ModuleIsMissing, ChildFailed,      RaisedInPackage,
};

constexpr Diagnosis kOfEnding[] = {
    SentByAnotherProcess,
    DiagnoseMessage,
    KnownMessage,
    StackOverflowed,
    CrashedWithNoDescriptors,
    MappedFileWasTruncated,
    MappedFileHasNoRoom,
    MappedFileFailed,
    DeliberateTrap,
    InstructionIsUnknown,
    DividedByZero,
    UsedBadAddress,
    SystemCallWasForbidden,
    PipeWasClosed,
    PassedLimit,
    KilledForMemory,
    NeverServed,
};

MaybeFinding FirstThatFits(std::span<const Diagnosis> table, const Evidence& evidence) {
  for (const Diagnosis diagnosis : table) {
    if (MaybeFinding finding = diagnosis(evidence)) return finding;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Finding> DiagnoseMessage(const Evidence& evidence) {
  return FirstThatFits(kOfMessage, evidence);
}

Finding Diagnose(const Evidence& evidence) {
  return FirstThatFits(kOfEnding, evidence).value_or(Unexplained(evidence));
}

}  // namespace spotter::internal
