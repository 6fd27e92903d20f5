#include "supervisor/channel/handshake.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "proto/frame.pb.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"
#include "supervisor/process/paths.h"
#include "supervisor/report/live.h"

namespace spotter::internal {
namespace {

// A template that takes longer to fork is suspended or stuck. Time must remain to start another.
constexpr absl::Duration kForkTimeout = absl::Seconds(5);

// A process tree that was passed a socket for frames, and the host's end of that socket.
struct Offered {
  std::unique_ptr<ProcessTree> tree;
  HostFd socket;
};

absl::StatusOr<Offered> StartWithOffer(Launch launch, const Deadline& deadline) {
  ASSIGN_OR_RETURN(auto ends, HostFd::SocketPair(ServiceError::SPAWN));
  launch.passed_fd = ends.second.get();
  launch.variables[frames::kOfferVariable] = frames::DescribeOffer(launch.passed_fd, kPassedFd);
  ASSIGN_OR_RETURN(std::unique_ptr<ProcessTree> tree, ProcessTree::Start(launch, deadline));
  return Offered{std::move(tree), std::move(ends.first)};
}

// Waits for a greeting from the service or from its bridge, whichever comes first.
class Handshake {
 public:
  Handshake(Connection& connection, const Deadline& deadline)
      : connection_(connection), deadline_(deadline) {}

  absl::Status WithChild(HostFd offer, HostFd watch, std::string working_dir) {
    service_offer_ = std::move(offer);
    watch_ = std::move(watch);
    working_dir_ = std::move(working_dir);
    return Run();
  }

  absl::Status WithAddress(const std::string& address, OnDisconnect on_disconnect) {
    site_.when = "while Spotter was connecting";
    RETURN_IF_ERROR(
        StartBridge(on_disconnect == OnDisconnect::kFail ? "--once" : "--fail-fast", address));
    return Run();
  }

 private:
  absl::Status Run() {
    while (!open_) {
      ProcessTree* service = connection_.service();
      std::array<pollfd, 4> fds{{{service ? service->exit_fd() : -1, POLLIN},
                                 {service_offer_.get(), POLLIN},
                                 {bridge_offer_.get(), POLLIN},
                                 {watch_.get(), POLLIN}}};
      const Wake wake = WaitForAny(fds, deadline_);
      // A service that writes files without pause would otherwise never time out.
      if (deadline_.cancelled() || wake == Wake::kCancelled) return Fail(absl::CancelledError());
      if (deadline_.remaining() == absl::ZeroDuration()) return TimeOut();

      const auto& [exit, service_offer, bridge_offer, watch] = fds;
      if (exit.revents) return Fail(absl::UnavailableError(""));
      if (service_offer.revents) {
        RETURN_IF_ERROR(HearService());
      } else if (bridge_offer.revents) {
        RETURN_IF_ERROR(HearBridge());
      } else if (watch.revents) {
        RETURN_IF_ERROR(ReadPortFile());
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<frames::Frame> Receive(const HostFd& socket) {
    return frames::Receive(socket.get(), [&](int events) {
      return connection_.Await(socket.get(), events, deadline_);
    });
  }

  absl::Status HearService() {
    const absl::StatusOr<frames::Frame> frame = Receive(service_offer_);
    if (absl::IsUnavailable(frame.status())) {
      // A foreign service may close a descriptor that it does not know.
      service_offer_.Close();
      return absl::OkStatus();
    }
    if (!frame.ok()) return Fail(frame.status());
    frames::Greeting greeting;
    if (frame->header.method != frames::Method::kGreeting ||
        !greeting.ParseFromString(frame->payload) || greeting.version() == 0) {
      return Fail(absl::DataLossError("a bad greeting"));
    }
    if (greeting.version() > frames::kVersion) {
      return connection_.Fail(ServiceError::PROTOCOL,
                              absl::StrCat("asked for version ", greeting.version(), " of frames"),
                              site_, "It was built on a newer Spotter. Update this one.");
    }
    if (greeting.is_template()) return OpenTemplate(greeting.why_no_template());
    if (greeting.grpc_socket().empty()) return Open(std::move(service_offer_), "frames");
    service_offer_.Close();
    watch_.Close();
    port_ = 0;
    progress_ = "it greeted Spotter, but does not answer over gRPC";
    // The path is relative to the bridge's directory, since a socket's path is limited to 107
    // bytes.
    return StartBridge("--wait", "unix:" + greeting.grpc_socket());
  }

  absl::Status ReadPortFile() {
    std::array<char, 256> ticks;
    if (recv(watch_.get(), ticks.data(), ticks.size(), MSG_DONTWAIT) == 0) watch_.Close();
    const std::string path = working_dir_ + "/port.txt";
    // Opening a FIFO would block.
    if (std::error_code error; !std::filesystem::is_regular_file(path, error))
      return absl::OkStatus();
    const std::string text = ReadFile(path, 64).value_or("");
    const std::optional<int> port = ParsePortFile(text);
    if (!port) {
      return connection_.Fail(
          ServiceError::PROTOCOL,
          absl::StrCat("wrote \"", Printable(absl::StripAsciiWhitespace(text)), "\" to port.txt"),
          site_, "That file must hold the service's port, a decimal number from 1 to 65535.");
    }
    // The file may be written in pieces, so the bridge is restarted whenever the port changes.
    if (*port == 0 || *port == std::exchange(port_, *port)) return absl::OkStatus();
    progress_ = absl::StrCat("it wrote port ", port_, " to port.txt, but does not answer there");
    return StartBridge("--wait", absl::StrCat("127.0.0.1:", port_));
  }

  absl::Status StartBridge(const std::string& mode, const std::string& address) {
    ASSIGN_OR_RETURN(Variables variables, ChildVariables({}));
    ASSIGN_OR_RETURN(Offered bridge,
                     StartWithOffer({.command = {HelperPath("spotter-bridge"), mode, address},
                                     .variables = std::move(variables),
                                     .directory = working_dir_},
                                    deadline_));
    connection_.SetBridge(std::move(bridge.tree));
    bridge_offer_ = std::move(bridge.socket);
    return absl::OkStatus();
  }

  absl::Status HearBridge() {
    const absl::StatusOr<frames::Frame> frame = Receive(bridge_offer_);
    if (!frame.ok()) return Fail(frame.status());
    if (frame->header.status != 0) return Fail(absl::UnavailableError(frame->payload));
    if (port_ != 0) WarnIfExposed();
    return Open(std::move(bridge_offer_), "gRPC");
  }

  void WarnIfExposed() const {
    const std::string table =
        ReadFile("/proc/self/net/tcp").value_or("") + ReadFile("/proc/self/net/tcp6").value_or("");
    const Witness& witness = *connection_.witness();
    if (ListensBeyondLoopback(table, port_)) {
      Log(LogLevel::kWarning,
          absl::StrCat(connection_.name(), " listens on port ", port_,
                       " for other machines too, without authentication, because ",
                       witness.WhyNotCaptured(), ". Use a firewall or a network namespace."));
    } else if (const std::string why = witness.WhyOpenToOtherUsers(port_); !why.empty()) {
      const std::string warning =
          absl::StrCat("any user of this machine can call ", connection_.name(), ", because ", why,
                       ". If the machine is shared, run Spotter in a network namespace.");
      WarnOnce(warning, warning);
    }
  }

  absl::Status Open(HostFd socket, std::string_view transport) {
    Log(LogLevel::kInfo, absl::StrCat(connection_.name(), " answers over ", transport));
    connection_.Open(std::move(socket));
    open_ = true;
    return absl::OkStatus();
  }

  absl::Status OpenTemplate(const std::string& obstacle) {
    if (!obstacle.empty()) {
      site_.when = ValidUtf8(obstacle);
      return connection_.Fail(
          ServiceError::REJECTED, "cannot be a template, because", site_,
          "Do that as a session starts, which is after the fork. Or serve without a template.");
    }
    connection_.service()->KeepAsTemplate();
    connection_.OpenAsTemplate(std::move(service_offer_));
    open_ = true;
    return absl::OkStatus();
  }

  absl::Status TimeOut() {
    if (connection_.service()) absl::StrAppend(&site_.when, ": ", progress_);
    return Fail(absl::DeadlineExceededError(""));
  }

  absl::Status Fail(const absl::Status& failure) {
    return connection_.FailTransport(failure, site_, deadline_);
  }

  Connection& connection_;
  const Deadline& deadline_;
  CallSite site_{ServiceError::START, "before it was ready"};
  std::string progress_ = "it has neither greeted Spotter nor written port.txt";
  std::string working_dir_;
  HostFd service_offer_;
  HostFd bridge_offer_;
  HostFd watch_;
  int port_ = 0;
  bool open_ = false;
};

}  // namespace

std::optional<int> ParsePortFile(std::string_view text) {
  text = absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xef\xbb\xbf"));
  if (text.empty()) return 0;
  int port = 0;
  if (!absl::SimpleAtoi(text, &port) || port < 1 || port > 65535) return std::nullopt;
  return port;
}

bool ListensBeyondLoopback(std::string_view table, int port) {
  // Addresses are little-endian words in hexadecimal, and state 0A is "listening".
  const RE2 listener(absl::StrFormat(R"(: ([0-9A-F]+):%04X [0-9A-F:]+ 0A )", port));
  const RE2 loopback("(?:0{16}FFFF0000)?[0-9A-F]{6}7F|0{24}01000000");
  for (std::string_view address; RE2::FindAndConsume(&table, listener, &address);) {
    if (!RE2::FullMatch(address, loopback)) return true;
  }
  return false;
}

absl::StatusOr<std::unique_ptr<Connection>> LaunchService(Launch launch,
                                                          const ServiceLaunch& service,
                                                          const Deadline& deadline) {
  const Placement& placement = service.placement;
  if (launch.echo) {
    // CompilerGym's own client passes these flags when it is debugging.
    launch.command.insert(launch.command.end(), {"--alsologtostderr", "-v=1", "--logbuflevel=-1"});
    launch.variables.try_emplace("COMPILER_GYM_DEBUG", "3");
  }
  launch.command.push_back("--working_dir=" + launch.scratch);
  launch.scratch_entries.insert(launch.scratch_entries.end(), {"logs/", "disk/", kSentinelFile});
  launch.variables.erase(frames::kTransportVariable);
  if (service.want_grpc) launch.variables[frames::kTransportVariable] = "grpc";
  launch.variables.erase(frames::kDeviceVariable);
  if (placement.device() == Placement::CUDA) launch.variables[frames::kDeviceVariable] = "cuda";
  launch.variables.erase(frames::kSpinVariable);
  if (launch.may_spin) launch.variables[frames::kSpinVariable] = "1";
  launch.variables[frames::kKeeperVariable] = HelperPath("spotter-keeper");
  ServiceError context;
  *context.mutable_placement() = placement;
  for (const std::string& word : launch.command) context.add_command(Abbreviate(word, 4096));

  Witness witness(launch, service.log_files);
  ASSIGN_OR_RETURN(auto watch, HostFd::SocketPair(ServiceError::SPAWN));
  launch.watch_fd = watch.second.get();
  absl::StatusOr<Offered> child = StartWithOffer(
      launch, Deadline(std::min(deadline.remaining() / 2, kForkTimeout), deadline.cancellation()));
  if (!child.ok()) {
    ServiceError error = GetServiceError(child.status());
    *error.mutable_placement() = placement;
    return ToStatus(error);
  }
  watch.second.Close();
  Log(LogLevel::kInfo,
      absl::StrCat("started process ", child->tree->pid(), ": ", ShellJoin(launch.command)));

  AnnounceService(launch.scratch, child->tree->pid(), service.label);

  auto connection = std::make_unique<Connection>(
      ValidUtf8(std::filesystem::path(launch.command.front()).filename().string()),
      std::move(context), std::move(child->tree), std::move(witness));
  RETURN_IF_ERROR(Handshake(*connection, deadline)
                      .WithChild(std::move(child->socket), std::move(watch.first), launch.scratch));
  if (connection->template_fd() >= 0)
    AnnounceService(launch.scratch, connection->service()->pid(), service.label + " (template)");
  return connection;
}

absl::StatusOr<std::unique_ptr<Connection>> ConnectToService(const std::string& address,
                                                             OnDisconnect on_disconnect,
                                                             const Deadline& deadline) {
  auto connection = std::make_unique<Connection>("the service at " + ValidUtf8(address));
  RETURN_IF_ERROR(Handshake(*connection, deadline).WithAddress(address, on_disconnect));
  return connection;
}

}  // namespace spotter::internal
