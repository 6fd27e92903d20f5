// The signal handlers. Each replaces a signal's default action, or else calls the program's own
// handler. sigaction() reports only what the program installed, so the program is not disturbed.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "supervisor/report/capture/capture.h"

namespace spotter::capture {
namespace {

constexpr std::array kFaults = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPIPE, SIGSEGV, SIGSYS, SIGTRAP};

// The process that loaded the library.
constinit pid_t owner = 0;

// The first thread to fail. Its record is the one that counts.
constinit std::atomic<pid_t> dying_thread = 0;
// The program's own handlers for kFaults, by signal number.
constinit std::array<struct sigaction, NSIG> program_handlers{};
// The last signal that this thread passed to one of those handlers.
[[gnu::tls_model("initial-exec")]] constinit thread_local Fault handled_fault;

auto* NextSigaction() { return SPOTTER_NEXT(sigaction); }

bool IsFault(int signal) { return std::ranges::count(kFaults, signal) > 0; }

// Whether this thread is inside the program's own handler for a fault that the kernel raised.
bool IsHandlingFault(int signal) {
  stack_t stack = {};
  return handled_fault.signal == signal && handled_fault.code > 0 &&
         syscall(SYS_sigaltstack, nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK);
}

Text CrashPath() {
  Text path = WorkingDirectory();
  path.Add(kCrashFile);
  if (IsListed()) path.Add("-").AddNumber(getpid());
  return path;
}

// The file for the stack at the time that the program restored the default action for `signal`.
Text DraftPath(int signal) {
  Text path = CrashPath();
  path.Add(".").AddNumber(signal);
  return path;
}

bool IsTraced() {
  std::array<char, 1024> status{};
  const UniqueFd file(open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC));
  return read(file.get(), status.data(), status.size() - 1) <= 0 ||
         !std::strstr(status.data(), "TracerPid:\t0\n");
}

void AwaitDebugger() {
  if (DebuggerFifo().size() == 0 || IsTraced()) return;
  // Yama otherwise refuses a debugger that is not our ancestor.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  Write(Open(DebuggerFifo(), O_NONBLOCK), Text().AddNumber(getpid()).Add("\n"));
  // No event reports that a debugger has attached, so poll. The host kills us if none does.
  while (!IsTraced()) usleep(10'000);
}

greg_t* RegistersIn(void* context) { return static_cast<ucontext_t*>(context)->uc_mcontext.gregs; }

// Reads no further than the end of the page, because the next page may not be mapped.
uint32_t InstructionAt(uintptr_t address) {
  constexpr uintptr_t kPageBytes = 4096;
  uint32_t bytes = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::memcpy(&bytes, reinterpret_cast<const void*>(address),
              std::min(sizeof bytes, kPageBytes - address % kPageBytes));
  return bytes;
}

Fault Classify(int signal, const siginfo_t& info, const greg_t* registers) {
  // The kernel's codes are positive. Any other code means that a process sent the signal.
  if (info.si_code <= 0) return {signal, info.si_pid == getpid() ? kOwnFault : kOtherProcess};
  const auto address = reinterpret_cast<uintptr_t>(info.si_addr);
  const auto pc = static_cast<uintptr_t>(registers[REG_RIP]);
  const auto sp = static_cast<uintptr_t>(registers[REG_RSP]);
  Fault fault{signal, kOwnFault, info.si_code, address};
  // The kernel gives no address for a general protection fault. Such a fault may also have come
  // from a jump to a number that is no address, and then there is no instruction to read.
  const bool protection_fault = signal == SIGSEGV && info.si_code == SI_KERNEL;
  if (signal == SIGILL || protection_fault) {
    if (unsigned char resident = 0; syscall(SYS_mincore, pc & ~uintptr_t{4095}, 1, &resident) == 0)
      fault.instruction = InstructionAt(pc);
  } else if (signal == SIGSEGV && address == pc) {
    fault.origin = kBadJump;
  } else if (signal == SIGSEGV && address > sp - 4096 && address < sp + 65536) {
    fault.origin = kStackOverflow;
  }
  return fault;
}

// A record needs descriptors. If the dying process has none left, this closes its highest two.
// Returns true if this call or an earlier one found no free descriptor.
bool MakeRoomForRecord() {
  static constinit std::atomic<bool> was_full = false;
  rlimit files = {};
  if (UniqueFd(open("/", O_PATH | O_CLOEXEC)).valid() || errno != EMFILE ||
      getrlimit(RLIMIT_NOFILE, &files) != 0)
    return was_full;
  for (const int back : {1, 2}) close(static_cast<int>(files.rlim_cur) - back);
  return was_full = true;
}

void RecordFault(int signal, siginfo_t* info, void* data) {
  const Text path = CrashPath();
  const bool out_of_descriptors = MakeRoomForRecord();
  RecordLimits();
  // If the program's own handler re-raised the signal, any thread may have received it. The stack
  // that was saved when that handler restored the default action is then the one that crashed.
  const bool passed_on = info->si_code <= 0 && info->si_pid == getpid() &&
                         (getpid() == owner || IsHandlingFault(signal));
  if (passed_on && rename(DraftPath(signal).c_str(), path.c_str()) == 0) return;

  greg_t* registers = RegistersIn(data);
  const greg_t pc = registers[REG_RIP];
  const greg_t sp = registers[REG_RSP];
  Fault fault = Classify(signal, *info, registers);
  fault.out_of_descriptors = out_of_descriptors;

  // A call through a bad pointer cannot be unwound, so start from its caller.
  if (fault.origin == kBadJump) {
    registers[REG_RIP] = *reinterpret_cast<greg_t*>(sp) - 1;  // NOLINT(performance-no-int-to-ptr)
    registers[REG_RSP] = sp + static_cast<greg_t>(sizeof sp);
  }
  Record(path, fault);
  registers[REG_RIP] = pc;
  registers[REG_RSP] = sp;
}

void OnFault(int signal, siginfo_t* info, void* data) {
  const auto self = static_cast<pid_t>(syscall(SYS_gettid));
  // A child of vfork shares our memory, so it must not set `dying_thread`.
  if (pid_t first = 0; getpid() != owner || dying_thread.compare_exchange_strong(first, self)) {
    RecordFault(signal, info, data);
    AwaitDebugger();
  } else if (first != self) {
    while (true) pause();
  }
  // The signal is delivered again on return, so the exit status and core file show the real fault.
  const struct sigaction default_action = {};
  NextSigaction()(signal, &default_action, nullptr);
  raise(signal);
}

void OnSample(int, siginfo_t*, void*) {
  const int saved_errno = errno;
  Text path = WorkingDirectory();
  RecordSample(path.Add(kThreadFilePrefix).AddNumber(syscall(SYS_gettid)));
  RecordPythonFrames(path.Add(kPythonSuffix));
  const bool freeze = access((path = WorkingDirectory()).Add(kFreezeFile).c_str(), F_OK) == 0;
  // The FIFO is opened for reading too, so that a reader who has left causes no SIGPIPE.
  (path = WorkingDirectory()).Add(kDoneFifo);
  Write(UniqueFd(open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)), Text().Add("!"));
  errno = saved_errno;
  if (!freeze) return;
  while (true) pause();
}

bool IsOurs(const struct sigaction& action) {
  return action.sa_sigaction == OnFault || action.sa_sigaction == OnSample;
}

void HandleIfDefault(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action = {};
  if (NextSigaction()(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  NextSigaction()(signal, &action, nullptr);
}

// The crash handlers of glog, LLVM, Python and Rust restore the default action before they re-raise
// the signal. The crashed stack is still below them at that point, so record it.
void NoteDefaultRestored(int signal) {
  // The default action of the sample signal would kill the program.
  if (signal == kSampleSignal) HandleIfDefault(signal, OnSample);
  // A healthy forked child resets its signals before exec, and may not take the loader's lock.
  if (!IsFault(signal) || (getpid() != owner && !IsHandlingFault(signal))) return;
  const int saved_errno = errno;
  Fault fault = handled_fault.signal == signal ? handled_fault : Fault{signal};
  // Close descriptors only inside a fault's handler. A healthy program may restore the default too.
  if (IsHandlingFault(signal)) fault.out_of_descriptors = MakeRoomForRecord();
  Record(DraftPath(signal), fault);
  HandleIfDefault(signal, OnFault);
  errno = saved_errno;
}

// Runs before each of the program's own handlers, which may raise the signal again. The kernel's
// code and address come only with the first delivery, so they are saved here.
void BeforeProgramHandler(int signal, siginfo_t* info, void* data) {
  handled_fault = Classify(signal, *info, RegistersIn(data));
  // With SA_RESETHAND, the kernel has restored the default action without a call to sigaction().
  if (program_handlers[signal].sa_flags & SA_RESETHAND) NoteDefaultRestored(signal);
  // On x86-64 a handler that takes only the number can be called this way too.
  program_handlers[signal].sa_sigaction(signal, info, data);
}

sighandler_t SetHandler(int signal, sighandler_t handler, int flags) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  struct sigaction previous = {};
  return sigaction(signal, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
}

}  // namespace

void InstallHandlers() {
  owner = getpid();
  for (const int signal : kFaults) HandleIfDefault(signal, OnFault);
  HandleIfDefault(kSampleSignal, OnSample);
}

// NOLINTBEGIN(readability-identifier-naming)

SPOTTER_INTERPOSE int sigaction(int signal, const struct sigaction* action,
                                struct sigaction* previous) noexcept {
  if (!IsFault(signal) && signal != kSampleSignal) return NextSigaction()(signal, action, previous);
  struct sigaction wanted = {};
  if (action) wanted = *action;
  const bool wrap = IsFault(signal) && getpid() == owner && wanted.sa_handler != SIG_DFL &&
                    wanted.sa_handler != SIG_IGN && wanted.sa_sigaction != BeforeProgramHandler;
  const struct sigaction last_handler = program_handlers[signal];
  struct sigaction real = wanted;
  if (wrap) {
    program_handlers[signal] = wanted;
    real.sa_sigaction = BeforeProgramHandler;
    real.sa_flags |= SA_SIGINFO;
  }
  if (NextSigaction()(signal, action ? &real : nullptr, previous) != 0) return -1;
  if (previous && IsOurs(*previous)) *previous = {};
  if (previous && previous->sa_sigaction == BeforeProgramHandler) *previous = last_handler;
  if (action && wanted.sa_handler == SIG_DFL) NoteDefaultRestored(signal);
  return 0;
}

SPOTTER_INTERPOSE sighandler_t signal(int signal, sighandler_t handler) noexcept {
  return IsFault(signal) || signal == kSampleSignal ? SetHandler(signal, handler, SA_RESTART)
                                                    : SPOTTER_NEXT(signal)(signal, handler);
}

// In strict ISO C mode, glibc's headers turn signal() into this function.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
SPOTTER_INTERPOSE sighandler_t __sysv_signal(int signal, sighandler_t handler) noexcept {
  return SetHandler(signal, handler, static_cast<int>(SA_RESETHAND | SA_NODEFER));
}

// NOLINTEND(readability-identifier-naming)

}  // namespace spotter::capture
