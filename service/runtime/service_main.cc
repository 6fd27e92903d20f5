// The launch contract: flags, the working directory, the handshake and the stop.

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <thread>

#include <gflags/gflags.h>
#include <glog/logging.h>
#include <google/protobuf/io/coded_stream.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "proto/frame_server.h"
#include "proto/status_marks.h"
#include "service/runtime/grpc_front_end.h"
#include "service/runtime/route.h"
#include "service/runtime/session.h"
#include "service/runtime/template.h"

DEFINE_string(working_dir, "",
              "Where port.txt, pid.txt and logs/ go. Default: a temporary directory.");
DEFINE_int32(port, 0, "The TCP port to listen on. 0 picks a free one.");
DEFINE_string(listen, "127.0.0.1",
              "An IP address, at which anyone can use the service, or unix:PATH, for a socket that "
              "only you can use.");

namespace spotter {
namespace runtime {
namespace {

namespace fs = std::filesystem;

// Returns a descriptor that becomes readable at SIGTERM or SIGINT. The same signal again kills the
// service, in case a call is stuck. The signals are not blocked, as children would inherit that.
int ListenForStop() {
  static const int stop_fd = eventfd(0, EFD_CLOEXEC);
  struct sigaction action = {};
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  action.sa_handler = [](int) { eventfd_write(stop_fd, 1); };
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  return stop_fd;
}

// Writes `number` to `path` atomically, so that a reader never sees a partial file.
absl::Status Publish(const fs::path& path, int number) {
  const std::string draft = path.string() + ".new";
  const UniqueFd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (file.valid() && WriteAll(file.get(), absl::StrCat(number)) &&
      std::rename(draft.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  return absl::ErrnoToStatus(errno, "cannot write " + path.string());
}

absl::Status ServeOnPort(Dispatcher& dispatcher, const fs::path& directory, int stop_fd) {
  if (FLAGS_port < 0 || FLAGS_port > 65535)
    return absl::InvalidArgumentError("--port must be from 0 to 65535");
  if (absl::StrContains(FLAGS_listen, '/'))
    return absl::InvalidArgumentError("for a Unix socket, give --listen unix:" + FLAGS_listen);
  const bool bare_ipv6 = absl::StrContains(FLAGS_listen, ':') && !FLAGS_listen.starts_with('[');
  const std::string host = bare_ipv6 ? absl::StrCat("[", FLAGS_listen, "]") : FLAGS_listen;
  const absl::Cleanup withdraw = [&] { unlink((directory / "port.txt").c_str()); };
  return ServeGrpc(dispatcher, absl::StrCat(host, ":", FLAGS_port), stop_fd, [&](int port) {
    RETURN_IF_ERROR(Publish(directory / "port.txt", port));
    std::cout << "Listening on " << host << ":" << port << "\n" << std::flush;
    return absl::OkStatus();
  });
}

// Serves gRPC on a Unix socket that only its owner can connect to.
absl::Status ServeOnPath(Dispatcher& dispatcher, const std::string& path, int stop_fd) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  // gRPC reads an address as a URI, in which these characters are special.
  if (path.empty() || path.size() >= sizeof address.sun_path ||
      path.find_first_of("?#%") != path.npos) {
    return absl::InvalidArgumentError(
        "--listen unix: takes a path of 1 to 107 bytes, without '?', '#' or '%'");
  }
  // gRPC replaces any socket at the path, even one that is being served.
  path.copy(address.sun_path, path.size());
  if (const UniqueFd client(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
      connect(client.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ||
      errno == EAGAIN) {
    return absl::AlreadyExistsError("another service is listening on " + path);
  }
  // The mask gives the socket its mode as it is created. A chmod afterwards would come too late.
  const mode_t usual_mask = umask(0177);
  const absl::Cleanup restore_after_failure = [&] { umask(usual_mask); };
  return ServeGrpc(dispatcher, "unix:" + path, stop_fd, [&](int) {
    umask(usual_mask);
    std::cout << "Listening on unix:" << path << "\n" << std::flush;
    return absl::OkStatus();
  });
}

// Serves gRPC on a Unix socket, for a host that asked for gRPC instead of frames.
absl::Status ServeOnSocket(Dispatcher& dispatcher, const fs::path& directory, int offered,
                           int stop_fd) {
  constexpr char kName[] = "grpc.sock";
  // The socket is named through /proc, because its path may have at most 107 bytes.
  const UniqueFd handle(open(directory.c_str(), O_PATH | O_CLOEXEC));
  frames::Greeting greeting;
  greeting.set_grpc_socket(kName);
  return ServeGrpc(dispatcher, absl::StrCat("unix:/proc/self/fd/", handle.get(), "/", kName),
                   stop_fd, [&](int) { return frames::Greet(offered, greeting); });
}

// Reads a StepRequest's session id without parsing its actions. Protobuf writes that field first,
// and leaves it out if it is 0.
int64_t PeekAtSessionId(const std::string& request) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(request.data()),
                                               static_cast<int>(request.size()));
  uint64_t id = 0;
  if (input.ReadTag() == gym::StepRequest::kSessionIdFieldNumber << 3) input.ReadVarint64(&id);
  return static_cast<int64_t>(id);
}

// Greets the host on `offered`, and answers its calls until it leaves or `stop_fd` is readable.
absl::Status ServeFrames(Dispatcher& dispatcher, int offered, int stop_fd) {
  RETURN_IF_ERROR(frames::Greet(offered));
  VLOG(1) << "Serving frames";
  const auto call = [&](const auto& request, auto& reply) {
    return dispatcher.Call(request, reply);
  };
  frames::Serve(
      offered,
      [&](frames::Method method, const std::string& bytes) { return Route(method, bytes, call); },
      stop_fd,
      [&](const frames::Frame& frame) {
        const bool is_step = frame.header.method == frames::Method::kStep;
        return is_step ? dispatcher.ThreadOf(PeekAtSessionId(frame.payload)) : nullptr;
      });
  return absl::OkStatus();
}

// Serves in the way that the host, or else the flags, ask for. `offered` is -1 if there is no host.
absl::Status ServeCalls(Dispatcher& dispatcher, const fs::path& directory, int offered,
                        int stop_fd) {
  if (std::string_view path = FLAGS_listen; offered < 0 && absl::ConsumePrefix(&path, "unix:"))
    return ServeOnPath(dispatcher, std::string(absl::StripPrefix(path, "//")), stop_fd);
  if (offered < 0) return ServeOnPort(dispatcher, directory, stop_fd);
  dispatcher.ReportToHost(offered, stop_fd);
  const char* transport = getenv(frames::kTransportVariable);
  if (transport && std::string_view(transport) == "grpc")
    return ServeOnSocket(dispatcher, directory, offered, stop_fd);
  return ServeFrames(dispatcher, offered, stop_fd);
}

absl::Status Serve(const char* program, const SessionFactory& factory,
                   const ServeOptions& options) {
  UniqueFd offered = frames::TakeOffer();
  const char* keeper_variable = getenv(frames::kKeeperVariable);
  const std::string keeper = keeper_variable ? keeper_variable : "";
  unsetenv(frames::kKeeperVariable);
  if (options.as_template && offered.valid() && !keeper.empty() &&
      (!options.template_is_optional || FindObstacleToForking(options).empty())) {
    ASSIGN_OR_RETURN(ForkedService forked, ServeAsTemplate(std::move(offered), keeper, options));
    offered = std::move(forked.offered);
    FLAGS_working_dir = forked.working_dir;
  }
  const int stop_fd = ListenForStop();

  std::error_code error;
  std::string directory = FLAGS_working_dir;
  const bool temporary = directory.empty();
  if (temporary) {
    directory = fs::temp_directory_path(error) / "spotter-service-XXXXXX";
    if (!mkdtemp(directory.data())) return absl::ErrnoToStatus(errno, "cannot create " + directory);
  }
  directory = fs::absolute(directory, error);
  const absl::Cleanup remove = [&] {
    if (temporary) fs::remove_all(directory, error);
  };
  fs::create_directories(directory + "/logs", error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create " + directory + "/logs");
  gflags::SetCommandLineOptionWithMode("log_dir", (directory + "/logs").c_str(),
                                       gflags::SET_FLAG_IF_DEFAULT);
  // A buffered line would be lost in a crash, when it is needed most.
  gflags::SetCommandLineOptionWithMode("logbuflevel", "-1", gflags::SET_FLAG_IF_DEFAULT);
  google::InitGoogleLogging(program);
  RETURN_IF_ERROR(Publish(directory + "/pid.txt", getpid()));

  Dispatcher dispatcher(factory, directory);
  internal::CallThread* const main_thread = dispatcher.main_thread();
  if (!main_thread) return ServeCalls(dispatcher, directory, offered.get(), stop_fd);
  absl::Status status;
  std::thread server([&] {
    status = ServeCalls(dispatcher, directory, offered.get(), stop_fd);
    main_thread->Stop();
  });
  main_thread->Work();
  server.join();
  return status;
}

}  // namespace
}  // namespace runtime

absl::Status ReplaceService(std::string_view reason) {
  return absl::InternalError(absl::StrCat(kReplaceServiceMark, reason));
}

int ServiceMain(int argc, char** argv, const SessionFactory& factory) {
  return ServiceMain(argc, argv, factory, {});
}

int ServiceMain(int argc, char** argv, const SessionFactory& factory, const ServeOptions& options) {
  gflags::SetUsageMessage(
      "a compiler service. Use it with `spotter run -- PROGRAM`, or start it by hand.");
  gflags::SetVersionString(kVersion);
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  const absl::Status status = runtime::Serve(argv[0], factory, options);
  if (!status.ok()) std::cerr << argv[0] << ": " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}

}  // namespace spotter
