// What the host and the capture library, which it preloads into a service, agree on.
//
// A record is one thread's raw stack. Its first line is "PID SIGNAL ORIGIN", and each other line
// is "HEX_OFFSET OBJECT_PATH", innermost first.

#pragma once

namespace spotter::capture {

// Where a fatal signal came from.
enum Origin { kOwnFault, kStackOverflow, kOtherProcess };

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
// The record of the latest crash.
inline constexpr char kCrashFile[] = "/.capture/crash";
// The file kGuardedPortPrefix + PORT shows that connections to that port are being checked.
inline constexpr char kGuardedPortPrefix[] = "/.capture/guarded-";
// The type of Python's last uncaught exception.
inline constexpr char kPythonExceptionFile[] = "/.capture/excepthook";

// A thread that gets this signal writes its record to kThreadFilePrefix + TID, writes a byte to
// kDoneFifo, and never runs again.
inline constexpr int kFreezeSignal = 62;
inline constexpr char kThreadFilePrefix[] = "/.capture/thread-";
inline constexpr char kDoneFifo[] = "/.capture/done";

}  // namespace spotter::capture
