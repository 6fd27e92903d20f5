// Usage: spotter-unwind PREFIX TID...
//
// Stops each thread with ptrace, writes its raw stack to PREFIX + TID as the capture library would,
// and lets it go on. It skips a thread that it may not trace. This is a separate program because a
// tracer gets its tracees' SIGCHLD, and because the kernel releases them if the tracer is killed.

#include <libunwind-ptrace.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr int kMaxFrames = 128;

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  std::string path;
  // What the loader added to the addresses in the file.
  uint64_t bias = 0;
};

// An executable that is not position-independent is loaded at the addresses that its file states.
bool HasFixedAddresses(const std::string& path) {
  constexpr int kTypeOffset = 16;
  constexpr int kExecutableType = 2;
  return std::ifstream(path).seekg(kTypeOffset).get() == kExecutableType;
}

std::vector<Mapping> ReadCodeMappings(pid_t thread) {
  std::ifstream maps("/proc/" + std::to_string(thread) + "/maps");
  std::map<std::string, uint64_t> first_addresses;
  std::vector<Mapping> mappings;
  for (std::string line; std::getline(maps, line);) {
    Mapping mapping;
    std::string permissions;
    std::istringstream fields(line);
    (fields >> std::hex >> mapping.start).ignore() >> mapping.end >> permissions;
    if (const size_t slash = line.find('/'); slash != line.npos) mapping.path = line.substr(slash);
    const uint64_t first = first_addresses.try_emplace(mapping.path, mapping.start).first->second;
    if (mapping.path.empty() || permissions.find('x') == permissions.npos) continue;
    mapping.bias = HasFixedAddresses(mapping.path) ? 0 : first;
    mappings.push_back(mapping);
  }
  return mappings;
}

// Returns the stopped thread's addresses, innermost first.
std::vector<uint64_t> Unwind(pid_t thread) {
  unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
  void* tracee = _UPT_create(thread);
  std::vector<uint64_t> addresses;
  unw_cursor_t cursor;
  for (bool more = unw_init_remote(&cursor, space, tracee) == 0;
       more && addresses.size() < kMaxFrames; more = unw_step(&cursor) > 0) {
    unw_word_t address = 0;
    if (unw_get_reg(&cursor, UNW_REG_IP, &address) != 0 || address == 0) break;
    // A return address may belong to the line after the call, so step back into the call.
    addresses.push_back(addresses.empty() ? address : address - 1);
  }
  _UPT_destroy(tracee);
  unw_destroy_addr_space(space);
  return addresses;
}

// A stop makes a few calls, such as epoll_wait(), fail with EINTR. This has the kernel run such a
// call again, as it does for the others. A signal that is pending still interrupts the call.
void RestartInterruptedCall(pid_t thread) {
  // The kernel's private code for "restart this call unless a signal handler runs".
  constexpr int64_t kRestartIfNoHandler = 514;
  user_regs_struct registers = {};
  if (ptrace(PTRACE_GETREGS, thread, 0, &registers) != 0) return;
  const auto call = static_cast<int64_t>(registers.orig_rax);
  // close() has released its descriptor even if it fails.
  if (call < 0 || call == SYS_close || static_cast<int64_t>(registers.rax) != -EINTR) return;
  registers.rax = -kRestartIfNoHandler;
  ptrace(PTRACE_SETREGS, thread, 0, &registers);
}

void RecordThread(pid_t thread, const std::string& path) {
  // Unlike PTRACE_ATTACH, these requests send no signal that the program could notice.
  int status = 0;
  if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, thread, 0, 0) != 0 ||
      waitpid(thread, &status, __WALL) != thread || !WIFSTOPPED(status)) {
    return;
  }
  const std::vector<uint64_t> addresses = Unwind(thread);
  // If the thread stopped to receive a signal of its own, it must still get that signal.
  const bool for_signal = status >> 16 == 0;
  if (!for_signal) RestartInterruptedCall(thread);
  ptrace(PTRACE_DETACH, thread, 0, for_signal ? WSTOPSIG(status) : 0);
  if (addresses.empty()) return;

  const std::vector<Mapping> mappings = ReadCodeMappings(thread);
  std::ofstream record(path);
  record << thread << "\n" << std::hex;
  for (const uint64_t address : addresses) {
    Mapping found;
    for (const Mapping& mapping : mappings) {
      if (mapping.start <= address && address < mapping.end) found = mapping;
    }
    record << address - found.bias << " " << found.path << "\n";
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): if this dies, the host does without those stacks.
int main(int argc, char** argv) {
  for (int i = 2; i < argc; ++i)
    RecordThread(static_cast<pid_t>(std::strtol(argv[i], nullptr, 10)),
                 std::string(argv[1]) + argv[i]);
}
