// What each session of a service is doing, in memory that the service shares with its host. The
// host reads it after a failure, and `spotter ps` at any time. Writing it takes no system call.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "base/unique_fd.h"

namespace spotter::internal {

// Services that were built on an older runtime write this layout too, so it must never change.
struct Activity {
  enum Kind : uint8_t { kIdle, kStart, kAction, kObservation, kFork, kParameter };

  // Makes an activity that begins now. A long name is cut short.
  static Activity Now(int64_t session, Kind kind, int index = 0, std::string_view name = "");

  std::string_view Name() const;
  absl::Duration Elapsed() const;

  // A session that is still starting has no id, and uses a negative number instead.
  int64_t session = 0;
  // The time on CLOCK_MONOTONIC_COARSE.
  int64_t began_ns = 0;
  // An action's position in its request, or an observation's index.
  int32_t index = 0;
  Kind kind = kIdle;
  // The activity has ended with an error.
  bool failed = false;
  std::array<char, 42> name{};
};

// Holds the latest activity of a few dozen sessions. Thread-safe, but a reader that races with a
// writer may see parts of two activities. A board that could not be made or opened stays empty.
class ActivityBoard {
 public:
  // Makes a board for this process, and links to it from `working_dir`.
  static ActivityBoard Create(const std::string& working_dir);
  // Opens a running service's board, for reading. The board outlives that service.
  static ActivityBoard Open(const std::string& working_dir);

  bool empty() const { return !slots_; }
  void Post(const Activity& activity);
  // Returns an idle activity if the session has none on the board.
  Activity Find(int64_t session) const;
  // The activities that have not ended, oldest first.
  std::vector<Activity> Running() const;

 private:
  using Slot = std::array<std::atomic<uint64_t>, sizeof(Activity) / sizeof(uint64_t)>;
  using Slots = std::array<Slot, 64>;
  struct Unmap {
    void operator()(Slots* slots) const;
  };

  void Map(int file, int protection);
  static Activity Read(const Slot& slot);

  // The link names this descriptor, so the service keeps it open.
  UniqueFd file_;
  std::unique_ptr<Slots, Unmap> slots_;
};

}  // namespace spotter::internal
