#include "supervisor/process/keeper/directory_watch.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <utility>

namespace spotter::internal {

void DirectoryWatch::Start(const std::string& directory, UniqueFd listener) {
  listener_ = std::move(listener);
  if (!listener_.valid()) return;
  directory_.Reset(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (fcntl(directory_.get(), F_NOTIFY, DN_MODIFY | DN_CREATE | DN_RENAME | DN_MULTISHOT) != 0)
    directory_.Reset();
}

int DirectoryWatch::timeout_ms() const {
  // On a kernel without dnotify, tell the host to look at regular intervals instead.
  constexpr int kLookEveryMs = 20;
  return listener_.valid() && !directory_.valid() ? kLookEveryMs : -1;
}

void DirectoryWatch::Update(bool signalled, bool listener_left) {
  if (listener_left) {
    listener_.Reset();
    directory_.Reset();
  } else if (signalled || timeout_ms() >= 0) {
    send(listener_.get(), "!", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  }
}

}  // namespace spotter::internal
