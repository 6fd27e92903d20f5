#include "supervisor/host/displays.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/process/paths.h"
#include "supervisor/process/process_tree.h"

namespace spotter::internal {
namespace {

// Long enough for a display that is forwarded over SSH.
constexpr absl::Duration kHandshakeTimeout = absl::Seconds(2);
constexpr size_t kMaxFoundServers = 64;
constexpr char kSocketDirectory[] = "/tmp/.X11-unix";

DisplayReport Unusable(std::string_view name, std::string_view reason, std::string_view hint) {
  DisplayReport report;
  report.set_name(ValidUtf8(name));
  report.set_reason(Abbreviate(reason, 300));
  report.set_hint(hint);
  return report;
}

DisplayReport OwnedByAnotherUser(std::string_view name) {
  return Unusable(name, "it belongs to another user",
                  "If it is meant for you, name it in DISPLAY.");
}

std::string ServerOf(const std::string& full_name) {
  return full_name.substr(0, full_name.rfind('.'));
}

// Probes the servers of `names` in parallel, and adds the screens that `reports` does not yet have.
absl::Status AddServers(const std::vector<std::string>& names, bool named,
                        const Variables& variables, const Cancellation* cancellation,
                        std::vector<DisplayReport>& reports) {
  std::vector<std::unique_ptr<ProcessTree>> probes;
  for (const std::string& name : names) {
    // "unix/" stops libxcb from falling back to TCP for a server that we found by its socket.
    const std::string server = (named ? "" : "unix/") + ServerOf(name);
    ASSIGN_OR_RETURN(probes.emplace_back(),
                     ProcessTree::Start({.command = {HelperPath("spotter-x11-probe"), server},
                                         .variables = variables}));
  }
  const Deadline deadline(kHandshakeTimeout, cancellation);
  for (size_t i = 0; i < names.size(); ++i) {
    if (WaitFor(probes[i]->exit_fd(), POLLIN, deadline) == Wake::kCancelled) {
      return CancelledError(ServiceError::PLACE, "the search for a display was cancelled");
    }
    for (DisplayReport& report : JudgeDisplay({names[i], named, geteuid(), probes[i]->Exit()})) {
      if (std::ranges::count(reports, report.name(), &DisplayReport::name) == 0)
        reports.push_back(std::move(report));
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<std::string> FullDisplayName(const std::string& name) {
  std::string server;
  std::optional<int> screen;
  if (!RE2::FullMatch(name, R"(([!-~]*:\d+)(?:\.(\d{1,3}))?)", &server, &screen))
    return std::nullopt;
  return absl::StrCat(server, ".", screen.value_or(0));
}

std::vector<DisplayReport> JudgeDisplay(const DisplayEvidence& evidence) {
  const std::string& name = evidence.name;
  if (!evidence.exit) {
    return {Unusable(name, absl::StrCat("the server did not answer within ", kHandshakeTimeout),
                     "It may be suspended or hung. Restart it.")};
  }
  int screens = 0;
  int64_t owner = 0;
  if (!RE2::FullMatch(evidence.exit->stdout_tail, R"((\d{1,3}) (-?\d+)\n)", &screens, &owner)) {
    const std::string_view words = absl::StripAsciiWhitespace(evidence.exit->stderr_tail);
    if (words.empty())
      return {Unusable(name, "no server is listening",
                       "Start one, or correct DISPLAY. A socket in /tmp/.X11-unix may be stale.")};
    const bool refused = RE2::PartialMatch(words, "(?i)authoriz|cookie|no protocol");
    return {Unusable(name,
                     absl::StrCat(refused ? "not authorised" : "the connection failed", " (",
                                  words.substr(0, words.find('\n')), ")"),
                     refused ? "Set XAUTHORITY to the file that holds its cookie."
                             : "Check that `xdpyinfo` works on it.")};
  }
  if (!evidence.named && owner != evidence.user) return {OwnedByAnotherUser(name)};

  std::vector<DisplayReport> reports = {
      Unusable(name, absl::StrCat("no such screen: the server has ", screens),
               "Screens count from 0, and need not match the GPUs.")};
  for (int screen = 0; screen < screens; ++screen) {
    DisplayReport usable;
    usable.set_name(absl::StrCat(ServerOf(name), ".", screen));
    usable.set_usable(true);
    (usable.name() == name ? reports.front() : reports.emplace_back()) = usable;
  }
  return reports;
}

absl::StatusOr<std::vector<DisplayReport>> InspectDisplays(const Variables& variables,
                                                           std::vector<std::string> named,
                                                           const Cancellation* cancellation) {
  if (const std::string display = ValueOf(variables, "DISPLAY"); !display.empty())
    named.insert(named.begin(), display);
  std::vector<DisplayReport> reports;
  std::vector<std::string> names;
  for (const std::string& name : named) {
    if (const std::optional<std::string> full = FullDisplayName(name)) {
      names.push_back(*full);
    } else {
      reports.push_back(Unusable(name, "it is not a display name",
                                 "Write it as [HOST]:NUMBER[.SCREEN], such as :0."));
    }
  }
  RETURN_IF_ERROR(AddServers(names, /*named=*/true, variables, cancellation, reports));
  if (std::ranges::any_of(reports, &DisplayReport::usable) ||
      ValueOf(variables, "SPOTTER_FIND_DISPLAYS") == "0")
    return reports;

  std::vector<std::string> sockets = ListDirectory(kSocketDirectory);
  std::ranges::sort(sockets);
  std::vector<std::string> found;
  for (const std::string& socket : sockets) {
    std::string number;
    struct stat file = {};
    if (!RE2::FullMatch(socket, R"(X(\d+))", &number) ||
        stat(absl::StrCat(kSocketDirectory, "/", socket).c_str(), &file) != 0 ||
        std::ranges::count(names, ":" + number, ServerOf) > 0) {
      continue;
    }
    const std::string name = absl::StrCat(":", number, ".0");
    if (file.st_uid != geteuid()) {
      reports.push_back(OwnedByAnotherUser(name));
    } else if (found.size() < kMaxFoundServers) {
      found.push_back(name);
    }
  }
  RETURN_IF_ERROR(AddServers(found, /*named=*/false, variables, cancellation, reports));
  return reports;
}

}  // namespace spotter::internal
