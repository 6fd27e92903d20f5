#include "supervisor/placement/xvfb.h"

#include <sys/socket.h>
#include <unistd.h>

#include <mutex>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/process/paths.h"

namespace spotter::internal {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

constexpr absl::Duration kStartTimeout = absl::Seconds(30);
constexpr int kAttempts = 3;

ServiceError Unavailable(const std::vector<DisplayReport>& tried, std::string_view what,
                         std::string_view hint) {
  std::string hints(hint);
  for (const DisplayReport& display : tried)
    absl::StrAppend(&hints, "\nOr use ", display.name(), ". ", display.hint());
  return NewError(
      ServiceError::PLACE, ServiceError::DISPLAY_UNAVAILABLE,
      absl::StrCat("no X display is usable (", DescribeUnusable(tried), "), and ", what), hints);
}

// An Xauthority record for any host and display: a family, then four fields with their lengths.
std::string NewCookie(std::random_device& random) {
  std::string record = "\xff\xff\0\0\0\0\0\x12MIT-MAGIC-COOKIE-1\0\x10"s;
  for (int i = 0; i < 16; ++i) record += static_cast<char>(random());
  return record;
}

absl::StatusOr<std::shared_ptr<const Xvfb>> Start(const Variables& variables,
                                                  const std::vector<DisplayReport>& tried,
                                                  const Deadline& deadline) {
  std::random_device random;
  auto xvfb = std::make_shared<Xvfb>();
  // Xvfb would take the first free number, which in a container could shadow the machine's real :0.
  xvfb->display = absl::StrCat(":", 10000 + random() % 40000);
  Launch launch{.variables = variables, .scratch_entries = {"Xauthority=" + NewCookie(random)}};
  ASSIGN_OR_RETURN(launch.scratch, ChooseScratchPath(variables));
  xvfb->authority = launch.scratch + "/Xauthority";
  // Xvfb leaves no files: it listens only on an abstract socket, and -displayfd means no lock file.
  launch.command = {"Xvfb",          xvfb->display, "-displayfd",   absl::StrCat(kPassedFd),
                    "-screen",       "0",           "1280x1024x24", "-auth",
                    xvfb->authority, "-nolisten",   "tcp",          "-nolisten",
                    "unix",          "-noreset"};
  ASSIGN_OR_RETURN(auto ready, HostFd::SocketPair(ServiceError::PLACE));
  launch.passed_fd = ready.second.get();
  ASSIGN_OR_RETURN(xvfb->server, ProcessTree::Start(launch));
  ready.second.Close();

  // When ready, Xvfb writes its display number. Read the whole line, as it dies if a write fails.
  Wake wake = Wake::kReady;
  for (char byte = 0; (wake = WaitFor(ready.first.get(), POLLIN, deadline)) == Wake::kReady &&
                      recv(ready.first.get(), &byte, 1, 0) == 1;) {
    if (byte == '\n') return xvfb;
  }
  if (wake == Wake::kCancelled)
    return CancelledError(ServiceError::PLACE, "the start of Xvfb was cancelled");
  if (wake == Wake::kReady) WaitFor(xvfb->server->exit_fd(), POLLIN, deadline);
  ServiceError error = Unavailable(tried, "Xvfb did not start",
                                   "Xvfb needs xkbcomp and the XKB data. See its output.");
  error.set_stderr_tail(ValidUtf8(xvfb->server->Stop(absl::ZeroDuration()).stderr_tail));
  error.set_retryable(absl::StrContains(error.stderr_tail(), "already running"));
  return ToStatus(error);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Xvfb>> ShareXvfb(const Variables& variables,
                                                      const std::vector<DisplayReport>& tried,
                                                      const Cancellation* cancellation) {
  struct Shared {
    Mutex mutex;
    std::weak_ptr<const Xvfb> xvfb;

    // Returns the shared server if it is running, and no cleaner has removed its cookie. Otherwise
    // stores `fresh` and returns that.
    std::shared_ptr<const Xvfb> KeepOrReplace(const std::shared_ptr<const Xvfb>& fresh) {
      const std::scoped_lock lock(mutex);
      auto current = xvfb.lock();
      if (current && !current->server->Exit() && access(current->authority.c_str(), R_OK) == 0)
        return current;
      xvfb = fresh;
      return fresh;
    }
  };
  auto& shared = PerProcess<Shared>();
  if (auto current = shared.KeepOrReplace(nullptr)) return current;
  RETURN_IF_ERROR(CheckXvfbInstalled(variables, tried));

  // Xvfb starts with no lock held. If several threads start one, all keep the first that is ready.
  const Deadline deadline(kStartTimeout, cancellation);
  for (int attempt = 1;; ++attempt) {
    absl::StatusOr<std::shared_ptr<const Xvfb>> fresh = Start(variables, tried, deadline);
    if (fresh.ok()) return shared.KeepOrReplace(*fresh);
    const ServiceError error = GetServiceError(fresh.status());
    if (attempt == kAttempts || error.cause() != ServiceError::DISPLAY_UNAVAILABLE ||
        !error.retryable())
      return fresh;
  }
}

absl::Status CheckXvfbInstalled(const Variables& variables,
                                const std::vector<DisplayReport>& tried) {
  if (!FindProgram("Xvfb", variables).empty()) return absl::OkStatus();
  return ToStatus(Unavailable(
      tried, "Xvfb is not on PATH",
      "Install it: the package is xvfb on Debian and Ubuntu, and xorg-x11-server-Xvfb on Fedora."));
}

std::string DescribeUnusable(const std::vector<DisplayReport>& displays) {
  std::string text;
  for (const DisplayReport& display : displays) {
    if (!display.usable())
      absl::StrAppend(&text, text.empty() ? "" : "; ", display.name(), ": ", display.reason());
  }
  return displays.empty() ? "DISPLAY is not set, and no server was found" : text;
}

}  // namespace spotter::internal
