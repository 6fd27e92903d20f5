#include "supervisor/process/keeper/directory_watch.h"

#include <sys/inotify.h>
#include <sys/socket.h>

#include <array>
#include <utility>

namespace spotter::internal {

void DirectoryWatch::Start(const std::string& directory, UniqueFd listener) {
  listener_ = std::move(listener);
  if (!listener_.valid()) return;
  inotify_.Reset(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  constexpr int kChanges = IN_MODIFY | IN_CREATE | IN_MOVED_TO;
  if (inotify_add_watch(inotify_.get(), directory.c_str(), kChanges) < 0) inotify_.Reset();
}

int DirectoryWatch::timeout_ms() const {
  // With the user's inotify instances spent, all that is left is to look now and then.
  constexpr int kLookEveryMs = 20;
  return listener_.valid() && !inotify_.valid() ? kLookEveryMs : -1;
}

void DirectoryWatch::Update(bool has_events, bool listener_left) {
  if (listener_left) {
    listener_.Reset();
    inotify_.Reset();
  } else if (has_events || timeout_ms() >= 0) {
    std::array<char, 4096> events;
    [[maybe_unused]] const ssize_t discarded = read(inotify_.get(), events.data(), events.size());
    send(listener_.get(), "!", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  }
}

}  // namespace spotter::internal
