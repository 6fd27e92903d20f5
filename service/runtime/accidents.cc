#include "service/runtime/accidents.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <set>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/process_table.h"
#include "proto/frame.h"
#include "service/runtime/session.h"

namespace spotter::runtime {
namespace {

// Most services have no child between calls, and one system call shows that.
std::vector<pid_t> ListChildrenQuickly() {
  siginfo_t info = {};
  if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return {};
  return internal::ListOwnChildren();
}

}  // namespace

void ProcessGuard::Watch(int offered, int stop_fd, std::string working_dir) {
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO, stop_fd}) {
    if (fcntl(fd, F_GETFD) >= 0) watched_.push_back({fd});
  }
  offered_ = offered;
  offer_ = frames::DescribeOffer(offered, offered);
  working_dir_ = std::move(working_dir);
}

void ProcessGuard::ExitIfForked() const {
  if (getpid() != pid_) _exit(1);
}

void ProcessGuard::ExitIfDescriptorsClosed() const {
  if (offered_ < 0) return;
  absl::InlinedVector<pollfd, 3> fds(watched_.begin(), watched_.end());
  poll(fds.data(), fds.size(), 0);
  const auto closed = [](const pollfd& fd) { return fd.revents & POLLNVAL; };
  if (std::ranges::none_of(fds, closed) && frames::DescribeOffer(offered_, offered_) == offer_)
    return;
  creat((working_dir_ + frames::kClosedDescriptorsFile).c_str(), 0600);
  _exit(1);
}

ChildWatch::ChildWatch() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

ChildWatch::Call::Call(ChildWatch& watch)
    : watch_(watch),
      number_(++watch.calls_begun_),
      began_alone_(++watch.in_flight_ == 1),
      children_(ListChildrenQuickly()) {}

absl::Status ChildWatch::Call::CheckForNewChildren() const {
  std::set<std::string> names;
  for (const pid_t child : ListChildrenQuickly()) {
    if (std::ranges::count(children_, child) == 0)
      names.insert(internal::ReadProcess(child).value_or(internal::ProcessEntry()).name);
  }
  if (names.empty() || !began_alone_ || watch_.calls_begun_ != number_) return absl::OkStatus();
  return ReplaceService(
      absl::StrCat("the step left a child process behind: ", absl::StrJoin(names, ", "),
                   "\nWith independent steps, wait for each child, and start lasting ones as the "
                   "session starts."));
}

}  // namespace spotter::runtime
