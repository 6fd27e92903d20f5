#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/unique_fd.h"

namespace spotter::runtime {

// Ends the sessions of gRPC clients that have gone. A session belongs to the connection that used
// it last. Thread-safe.
class Orphans {
 public:
  using Clock = std::chrono::steady_clock;

  // A client may reconnect, so its sessions are kept for `grace`. Replayable sessions are ended at
  // once, because the client can rebuild them. `end` is called to end a session.
  Orphans(Clock::duration grace, std::function<void(int64_t session)> end);

  // `peer` is gRPC's name for the connection.
  void NoteNew(const std::string& peer, int64_t session, bool replayable);
  void NoteFork(const std::string& peer, int64_t session, int64_t source);
  void NoteUse(const std::string& peer, int64_t session);
  void NoteEnd(int64_t session);

  // Watches the connections until `stop_fd` is readable.
  void Watch(int stop_fd);

 private:
  struct Claim {
    std::string peer;
    bool replayable = false;
    // When to end the session. Set once its connection has closed.
    std::optional<Clock::time_point> expiry;
  };

  // The caller must hold `mutex_`.
  void Assign(const std::string& peer, Claim& claim);
  void ScheduleExpiry(Claim& claim) const;

  // Ends the expired sessions. Returns the time until the next expiry, as a timeout for poll().
  int EndExpired();

  const Clock::duration grace_;
  const std::function<void(int64_t)> end_;
  const UniqueFd changed_;

  std::mutex mutex_;
  std::map<int64_t, Claim> claims_;
  // Our own descriptor for each peer's socket.
  std::map<std::string, UniqueFd> sockets_;
};

}  // namespace spotter::runtime
