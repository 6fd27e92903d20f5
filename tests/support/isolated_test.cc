#include "tests/support/isolated_test.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/unique_fd.h"

namespace spotter::test {
namespace {

bool EnterNamespaces(uid_t user) {
  const std::string users = absl::StrCat(user, " ", geteuid(), " 1");
  const std::string groups = absl::StrCat(user, " ", getegid(), " 1");
  const auto set = [](const std::string& file, const std::string& text) {
    return WriteAll(UniqueFd(open(("/proc/self/" + file).c_str(), O_WRONLY)).get(), text);
  };
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET) != 0) return false;
  ifreq loopback = {.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP;
  return set("uid_map", users) && set("setgroups", "deny") && set("gid_map", groups) &&
         ioctl(UniqueFd(socket(AF_INET, SOCK_DGRAM, 0)).get(), SIOCSIFFLAGS, &loopback) == 0;
}

}  // namespace

void IsolatedTest::SetUp() {
  if (!Succeeded(ForkHost([] { _exit(EnterNamespaces(0) ? 0 : 1); })))
    GTEST_SKIP() << "user namespaces are not allowed here";
}

void IsolatedTest::Isolated(const std::function<void()>& body, uid_t user) {
  EXPECT_TRUE(Succeeded(ForkHost([&] {
    ASSERT_TRUE(EnterNamespaces(user));
    body();
  })));
}

}  // namespace spotter::test
