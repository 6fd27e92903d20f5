#include "supervisor/report/stacks.h"

#include <elf.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <map>
#include <ranges>
#include <sstream>
#include <utility>
#include <vector>

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "supervisor/error/diagnose_spawn.h"
#include "supervisor/process/paths.h"
#include "supervisor/report/capture/contract.h"

namespace spotter::internal {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 18;

std::string Read(const std::string& path) { return ReadTail(path, kMaxFileBytes); }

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

std::vector<Captured> ReadChain(const std::string& directory) {
  std::istringstream lines(Read(directory + capture::kProcessesFile));
  std::vector<Captured> chain;
  for (Captured next; lines >> next.pid >> next.python;) chain.push_back(next);
  return chain;
}

std::vector<Crash> ReadCrashes(const std::string& directory) {
  const std::vector<Captured> chain = ReadChain(directory);
  pid_t service = 0;
  if (!absl::SimpleAtoi(Read(directory + "/pid.txt"), &service) && !chain.empty())
    service = chain.back().pid;
  std::vector<Crash> crashes;
  const auto add = [&](const std::string& suffix, bool is_draft = false) {
    Crash crash{.record = directory + capture::kCrashFile + suffix, .in_chain = !suffix.empty()};
    const std::string text = Read(crash.record);
    std::istringstream header(text.substr(0, text.find('\n')));
    Fault& fault = crash.fault;
    pid_t pid = 0;
    int origin = 0;
    int state = 0;
    if (!(header >> pid >> crash.signal >> origin >> fault.code >> fault.address >>
          fault.instruction >> fault.out_of_descriptors)) {
      return;
    }
    std::getline(header >> state >> fault.permissions >> std::ws, fault.file);
    fault.origin = static_cast<capture::Origin>(origin);
    fault.file_state = static_cast<capture::FileState>(state);
    // A draft alone does not show that its process has died.
    crash.is_service = pid == service && !is_draft;
    crashes.push_back(std::move(crash));
  };
  for (const Captured& process : std::views::reverse(chain)) add(absl::StrCat("-", process.pid));
  // A stack that is corrupt can kill the process before its draft has become a record.
  add(absl::StrCat("-", service, ".", SIGSEGV), /*is_draft=*/true);
  add("");
  return crashes;
}

ResourceLimits ReadLimits(const std::string& directory) {
  std::istringstream recorded(Read(directory + capture::kLimitsFile));
  std::map<int, std::optional<uint64_t>> limits;
  for (const auto resource : capture::kRecordedLimits) {
    rlimit limit = {};
    if (!(recorded >> limit.rlim_cur)) getrlimit(resource, &limit);
    if (limit.rlim_cur != RLIM_INFINITY) limits[resource] = limit.rlim_cur;
  }
  return {limits[RLIMIT_AS],  limits[RLIMIT_DATA],  limits[RLIMIT_STACK],
          limits[RLIMIT_CPU], limits[RLIMIT_FSIZE], limits[RLIMIT_NPROC]};
}

std::optional<std::string> ReadPythonException(const std::string& directory) {
  std::string type = Read(directory + capture::kPythonExceptionFile);
  const std::vector<Captured> chain = ReadChain(directory);
  if (type.empty() && (chain.empty() || !chain.back().python)) return std::nullopt;
  return type;
}

void RunHelper(std::string_view name, std::vector<std::string> arguments, absl::Duration timeout) {
  arguments.insert(arguments.begin(), HelperPath(name));
  if (const auto helper = ProcessTree::Start({.command = std::move(arguments)}); helper.ok())
    WaitFor((*helper)->exit_fd(), POLLIN, Deadline(timeout));
}

}  // namespace spotter::internal
