// What the host and its keeper say to each other. They come from one build, so nothing here is
// versioned. In order:
//
//   host -> keeper   a KeeperRequest, as a 64-bit size and Encode()'s bytes
//   keeper -> host   a StartReport
//   host -> keeper   a StopCommand of kKeepAsTemplate, if the program turns out to be a template
//   keeper -> host   an ExitReport, the two tails and a kMilestone, when the program ends
//   host -> keeper   a StopCommand, at any time after the StartReport
//   keeper -> host   a second kMilestone, once the tree is gone
//   host -> keeper   a second StopCommand, once it has no more need of the scratch directory
//   keeper -> host   the end of the file, once it has removed that directory
//
// A keeper that a template has started inherits nothing from the host. So it first sends its own
// process id, and the host follows the request with each of its descriptors.
//
// Each of the keeper's events makes the socket readable, because gVisor never wakes a poll that
// waits only for a hang-up.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace spotter::internal {

// The descriptor number at which the program receives KeeperRequest::passed_fd.
inline constexpr int kPassedFd = 3;

inline constexpr size_t kTailBytes = 16384;

// The host leaves this byte unread until it waits for the keeper's next event. The socket therefore
// stays readable for all of the host's threads.
inline constexpr char kMilestone[] = "!";

// The program's output is copied to these, in the scratch directory.
inline constexpr char kStdoutFile[] = "/stdout.txt";
inline constexpr char kStderrFile[] = "/stderr.txt";
inline constexpr size_t kOutputFileBytes = size_t{4} << 20;

struct KeeperRequest {
  std::string program;
  std::vector<std::string> argv;
  std::vector<std::string> environment;
  // Empty keeps the host's current directory.
  std::string directory;
  // A directory to create and later remove, if not empty.
  std::string scratch;
  // Files to create in it, as NAME or NAME=CONTENTS, or directories if they end in '/'.
  std::vector<std::string> scratch_entries;
  // The CPUs to pin the program to, if any.
  std::vector<int> cpus;
  // The program joins this process group of the keeper's session. 0 gives it one of its own.
  int process_group = 0;
  std::vector<int> ignored_signals;
  bool host_handles_sigterm = false;
  uint64_t memory_limit = 0;
  bool batch = false;
  // The keeper runs behind a shield. See shield.h.
  bool shielded = false;

  // The numbers under which the keeper inherits descriptors, or -1. See Launch for their use.
  int passed_fd = -1;
  int watch_fd = -1;
  int echo_fd = -1;
  std::array<int, 3> stdio_fds = {-1, -1, -1};
  std::vector<int> lease_fds;

  // Returns pointers to all of the descriptor fields above.
  std::vector<int*> descriptors();
};

std::string Encode(const KeeperRequest& request);
KeeperRequest DecodeRequest(std::string_view bytes);

struct StartReport {
  enum Outcome : int32_t { kStarted, kScratchFailed, kForkFailed, kChdirFailed, kExecFailed };
  Outcome outcome = kStarted;
  int32_t error_number = 0;
  int32_t pid = 0;
};

struct ExitReport {
  int32_t wait_status = 0;
  // Nonzero if the keeper ended the program with SIGKILL.
  int32_t forced = 0;
  uint32_t stdout_bytes = 0;
  uint32_t stderr_bytes = 0;
  // The bytes that the tree held, if the keeper killed it for exceeding its memory limit.
  uint64_t excess_memory = 0;
};

struct StopCommand {
  // This value of `grace_ms` stops nothing. The keeper gives up its leases and its memory limit,
  // since each service that the template forks has a keeper of its own to hold those.
  static constexpr int64_t kKeepAsTemplate = -1;

  int64_t grace_ms = 0;
};

template <typename Message>
std::string_view AsBytes(const Message& message) {
  return {reinterpret_cast<const char*>(&message), sizeof message};
}

}  // namespace spotter::internal
