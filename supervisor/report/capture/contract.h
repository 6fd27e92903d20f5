// What the host and the capture library, which it preloads into a service, agree on.
//
// A record is one thread's raw stack. Each line after the first is "HEX_OFFSET OBJECT_PATH",
// innermost first. The first line describes the signal, with every number in decimal:
//
//   PID SIGNAL ORIGIN SI_CODE ADDRESS INSTRUCTION OUT_OF_DESCRIPTORS FILE_STATE PERMISSIONS FILE
//
// INSTRUCTION is the first four bytes of the instruction, as a little-endian number, or 0. The
// last three fields describe the mapping at ADDRESS, and are left out if there is none.

#pragma once

#include <sys/resource.h>

#include <array>

namespace spotter::capture {

// Where a fatal signal came from. kBadJump is a jump to an address that holds no code.
enum Origin : int { kOwnFault, kStackOverflow, kOtherProcess, kBadJump };

// The state of a mapped file at the moment of a fault in it.
enum FileState : int { kUnremarkable, kShorterThanMapping, kOnFullDisk };

inline constexpr char kLibraryName[] = "libspotter-capture.so";

// The service's working directory. The files below are relative to it.
inline constexpr char kDirectoryVariable[] = "SPOTTER_CAPTURE";
// If set, a FIFO: a crashing process writes its id there and waits for a debugger.
inline constexpr char kDebuggerVariable[] = "SPOTTER_DEBUGGER_FIFO";
// If set, the program's TCP sockets are confined to loopback. If its value is kOwnerOnly, the
// program also accepts no connection from another user of the machine.
inline constexpr char kConfineVariable[] = "SPOTTER_CONFINE";
inline constexpr char kOwnerOnly[] = "owner";
// The library learns from this file, and its IPv6 twin, which user owns a TCP connection.
inline constexpr char kTcpTable[] = "/proc/self/net/tcp";
// The host puts this first in ASAN_OPTIONS, since ASan otherwise refuses to follow a preload.
inline constexpr char kAsanOption[] = "verify_asan_link_order=0";

inline constexpr char kDirectory[] = "/.capture/";
// Lists the service and its wrappers, oldest first, as lines of "PID IS_PYTHON". The first process
// is always listed, and a later one only if it has the flag --working_dir.
inline constexpr char kProcessesFile[] = "/.capture/processes";
// A listed process writes the record of its crash to kCrashFile + "-PID", so that a wrapper which
// raises the signal again does not replace the service's record. Other processes share kCrashFile.
// A record may first be written as a draft, whose name ends with ".SIGNAL".
inline constexpr char kCrashFile[] = "/.capture/crash";
// The latest soft values of kRecordedLimits in a listed process, separated by spaces.
inline constexpr char kLimitsFile[] = "/.capture/limits";
inline constexpr std::array kRecordedLimits = {RLIMIT_AS,  RLIMIT_DATA,  RLIMIT_STACK,
                                               RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_NPROC};
// The file kGuardedPortPrefix + PORT shows that connections to that port are being checked.
inline constexpr char kGuardedPortPrefix[] = "/.capture/guarded-";
// The type of Python's last uncaught exception.
inline constexpr char kPythonExceptionFile[] = "/.capture/excepthook";

// A thread that gets this signal writes its record to kThreadFilePrefix + TID, and its Python
// frames, if it has any, to the same path + kPythonSuffix. It then writes a byte to kDoneFifo. If
// kFreezeFile exists the thread never runs again, and otherwise it carries on.
inline constexpr int kSampleSignal = 62;
inline constexpr char kThreadFilePrefix[] = "/.capture/thread-";
inline constexpr char kPythonSuffix[] = ".python";
inline constexpr char kFreezeFile[] = "/.capture/freeze";
inline constexpr char kDoneFifo[] = "/.capture/done";

}  // namespace spotter::capture
