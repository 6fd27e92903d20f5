#include "supervisor/report/stacks.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <sstream>
#include <utility>
#include <vector>

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/unique_fd.h"
#include "supervisor/error/diagnose_spawn.h"
#include "supervisor/process/keeper/process_table.h"
#include "supervisor/process/paths.h"
#include "supervisor/report/capture/contract.h"
#include "supervisor/report/stack_text.h"

namespace spotter::internal {
namespace {

// Debug information for all of LLVM takes seconds to index.
constexpr absl::Duration kSymbolizeTimeout = absl::Seconds(20);
// A thread answers in microseconds, unless it is stuck in the kernel.
constexpr absl::Duration kFreezeTimeout = absl::Seconds(1);
constexpr size_t kMaxFrozenThreads = 256;
constexpr size_t kMaxFileBytes = size_t{1} << 18;

std::string Read(const std::string& path) { return ReadTail(path, kMaxFileBytes); }

std::vector<std::string> Symbolize(const std::vector<std::string>& records) {
  Launch launch{.command = records};
  launch.command.insert(launch.command.begin(), HelperPath("spotter-symbolize"));
  if (const auto helper = ProcessTree::Start(launch); helper.ok()) {
    WaitFor((*helper)->exit_fd(), POLLIN, Deadline(kSymbolizeTimeout));
  }
  std::vector<std::string> stacks;
  for (const std::string& record : records) {
    // Offsets are better than nothing: addr2line can read them.
    const std::string text = Read(record + ".txt");
    const std::string raw = Read(record);
    stacks.push_back(
        TidyStack(text.empty() ? raw.substr(std::min(raw.size(), raw.find('\n'))) : text));
  }
  return stacks;
}

bool IsSelfOrDescendant(pid_t pid, pid_t ancestor) {
  for (int depth = 0; depth < 64 && pid != ancestor; ++depth)
    pid = ReadProcess(pid).value_or(ProcessEntry()).parent;
  return pid == ancestor;
}

struct Captured {
  pid_t pid = 0;
  bool python = false;
};

// The processes from the outermost wrapper to the service.
std::vector<Captured> ReadChain(const std::string& directory) {
  std::istringstream lines(Read(directory + capture::kProcessesFile));
  std::vector<Captured> chain;
  for (Captured next; lines >> next.pid >> next.python;) chain.push_back(next);
  return chain;
}

// The innermost process of the chain that still lives.
Captured FindService(const std::string& directory, pid_t root) {
  Captured service;
  for (const Captured& process : ReadChain(directory)) {
    if (IsSelfOrDescendant(process.pid, root)) service = process;
  }
  return service;
}

// Whether `thread` would run a handler for the signal now.
bool TakesFreezeSignal(pid_t process, pid_t thread) {
  const std::string status =
      ReadFile(absl::StrCat("/proc/", process, "/task/", thread, "/status")).value_or("");
  // gVisor shows no signal masks. Few programs block the signal or replace our handler.
  if (!absl::StrContains(status, "SigCgt:")) return true;
  const auto in_mask = [&](std::string_view key) {
    const size_t at = status.find(key);
    uint64_t mask = 0;
    return at != std::string::npos &&
           absl::SimpleHexAtoi(status.substr(at + key.size(), 17), &mask) &&
           (mask >> (capture::kFreezeSignal - 1) & 1);
  };
  return in_mask("SigCgt:") && !in_mask("SigBlk:");
}

// Why the capture library, which needs 64-bit glibc, cannot be loaded into `program`, or "".
std::string ObstacleIn(const SpawnEvidence& program) {
  // A script is left to its interpreter, and glibc's loader can itself be run as a program.
  if (!program.head.starts_with(ELFMAG) ||
      RE2::PartialMatch(program.path, R"((?:^|/)ld[-.][^/]*so[.\d]*$)"))
    return "";
  if (!program.elf_loader) return "it is not a whole 64-bit program";
  if (program.elf_loader->empty()) return "it is linked statically";
  // Distributions give glibc's loader many names, so only other C libraries are ruled out.
  if (RE2::PartialMatch(*program.elf_loader, "(?:musl|uClibc|linker64)[^/]*$"))
    return absl::StrCat("its loader, ", *program.elf_loader, ", is not glibc's");
  return "";
}

}  // namespace

bool CanTellUsersApart() { return access(capture::kTcpTable, R_OK) == 0; }

bool IsPortGuarded(const std::string& directory, int port) {
  return access(absl::StrCat(directory, capture::kGuardedPortPrefix, port).c_str(), F_OK) == 0;
}

std::string AddCapture(Launch& launch, const std::string& program, bool confine) {
  const std::filesystem::path library = HelperPath(capture::kLibraryName);
  if (access(library.c_str(), R_OK) != 0)
    return absl::StrCat("Spotter cannot read ", library.string(), " (", ErrnoText(errno), ")");
  if (absl::StrContains(library.string(), ':'))
    return absl::StrCat("LD_PRELOAD cannot name ", library.string(), ", whose path holds a colon");
  if (std::string obstacle = ObstacleIn(InspectProgram(program, 0)); !obstacle.empty())
    return obstacle;
  launch.scratch_entries.emplace_back(std::string_view(capture::kDirectory).substr(1));
  launch.variables[capture::kDirectoryVariable] = launch.scratch;
  if (confine)
    launch.variables[capture::kConfineVariable] = CanTellUsersApart() ? capture::kOwnerOnly : "1";
  PrependToList(launch.variables, "ASAN_OPTIONS", capture::kAsanOption);
  const bool has_space = absl::StrContains(library.string(), ' ');
  PrependToList(launch.variables, "LD_PRELOAD", has_space ? library.filename() : library);
  if (has_space) PrependToList(launch.variables, "LD_LIBRARY_PATH", library.parent_path());
  launch.variables.try_emplace("PYTHONFAULTHANDLER", "1");
  return "";
}

bool CaptureWasLoaded(const std::string& directory) { return !ReadChain(directory).empty(); }

std::string WhyCaptureWasNotLoaded(std::string program) {
  std::string subject;
  if (RE2::PartialMatch(InspectProgram(program, 0).head, R"(^#![ \t]*(\S+))", &program))
    subject = absl::StrCat("its interpreter is ", program, ", and ");
  const SpawnEvidence evidence = InspectProgram(program, 0);
  if (const std::string obstacle = ObstacleIn(evidence); !obstacle.empty())
    return subject + obstacle;
  struct stat file = {};
  stat(program.c_str(), &file);
  // Linkers put the table of sections at the end of the file.
  Elf64_Ehdr elf = {};
  if (evidence.elf_loader) std::memcpy(&elf, evidence.head.data(), sizeof(elf));
  if (std::cmp_greater(elf.e_shoff, file.st_size)) return subject + "its file is truncated";
  if (((file.st_mode & S_ISUID) && file.st_uid != getuid()) ||
      ((file.st_mode & S_ISGID) && file.st_gid != getgid()))
    return subject + "it is set-user-ID or set-group-ID, so its loader ignores LD_PRELOAD";
  if (getuid() != 0 && getxattr(program.c_str(), "security.capability", nullptr, 0) > 0)
    return subject + "it has file capabilities, so its loader ignores LD_PRELOAD";
  return "Spotter's capture library never started. It starts only after the program's own "
         "libraries have been loaded and have run their constructors";
}

std::optional<Crash> ReadCrash(const std::string& directory) {
  std::istringstream record(Read(directory + capture::kCrashFile));
  Crash crash;
  if (!(record >> crash.pid >> crash.signal >> crash.origin)) return std::nullopt;
  const std::vector<Captured> chain = ReadChain(directory);
  crash.in_chain = std::ranges::count(chain, crash.pid, &Captured::pid) > 0;
  pid_t service = 0;
  if (!absl::SimpleAtoi(Read(directory + "/pid.txt"), &service) && !chain.empty())
    service = chain.back().pid;
  crash.is_service = crash.pid == service;
  return crash;
}

std::optional<std::string> ReadPythonException(const std::string& directory) {
  std::string type = Read(directory + capture::kPythonExceptionFile);
  const std::vector<Captured> chain = ReadChain(directory);
  if (type.empty() && (chain.empty() || !chain.back().python)) return std::nullopt;
  return type;
}

std::string CrashStack(const std::string& directory) {
  return Symbolize({directory + capture::kCrashFile}).front();
}

Stuck FreezeAndLook(const std::string& directory, ProcessTree& tree) {
  const Captured service = FindService(directory, tree.pid());
  Stuck stuck{
      .was_stopped =
          ReadProcess(service.pid ? service.pid : tree.pid()).value_or(ProcessEntry()).state ==
          'T'};
  const std::string fifo_path = directory + capture::kDoneFifo;
  if (service.pid == 0 || mkfifo(fifo_path.c_str(), 0600) != 0) return stuck;
  const UniqueFd done(open(fifo_path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));

  std::vector<int> threads =
      ListNumberedEntries(absl::StrCat("/proc/", service.pid, "/task").c_str());
  std::ranges::sort(threads);
  std::vector<std::string> records;
  for (const pid_t thread : threads) {
    if (records.size() < kMaxFrozenThreads && TakesFreezeSignal(service.pid, thread) &&
        syscall(SYS_tgkill, service.pid, thread, capture::kFreezeSignal) == 0) {
      records.push_back(absl::StrCat(directory, capture::kThreadFilePrefix, thread));
    }
  }
  kill(service.pid, SIGCONT);
  const Deadline deadline(kFreezeTimeout);
  char byte = 0;
  for (size_t left = records.size();
       left > 0 && WaitFor(done.get(), POLLIN, deadline) == Wake::kReady; --left) {
    if (read(done.get(), &byte, 1) != 1) break;
  }
  if (!records.empty()) stuck.stack = ChooseStuckThreads(Symbolize(records));

  if (service.python && IsSelfOrDescendant(service.pid, tree.pid())) {
    kill(service.pid, SIGABRT);
    WaitFor(tree.exit_fd(), POLLIN, Deadline(kFreezeTimeout));
  }
  return stuck;
}

}  // namespace spotter::internal
