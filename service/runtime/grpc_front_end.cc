#include "service/runtime/grpc_front_end.h"

#include <chrono>
#include <concepts>

#include <gflags/gflags.h>
#include <glog/logging.h>

#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "proto/extras.h"
#include "proto/frame.h"
#include "service/runtime/grpc_server.h"
#include "service/runtime/orphans.h"
#include "service/runtime/route.h"

DEFINE_uint32(orphan_seconds, 600,
              "How long a session outlives the connection that used it last, for its client to "
              "come back.");

namespace spotter::runtime {
namespace {

// A client may drop a status message over 8 KiB, and percent-encoding can triple its size.
constexpr size_t kMaxMessageBytes = 2400;

// Returns the method at a gRPC path. An unknown path gives kGreeting, which Route() rejects.
frames::Method MethodAt(std::string_view path) {
  using enum frames::Method;
  if (!absl::ConsumePrefix(&path, "/compiler_gym.CompilerGymService/")) return kGreeting;
  for (const frames::Method method : {kStep, kGetVersion, kGetSpaces, kStartSession, kForkSession,
                                      kEndSession, kAddBenchmark, kSendSessionParameter}) {
    if (frames::MethodName(method) == path) return method;
  }
  return kGreeting;
}

// Makes the call, and records in `orphans` that its session now belongs to `peer`.
template <typename Request, typename Reply>
absl::Status CallFor(const std::string& peer, Dispatcher& dispatcher, Orphans& orphans,
                     const Request& request, Reply& reply) {
  if constexpr (requires { request.session_id(); }) orphans.NoteUse(peer, request.session_id());
  absl::Status status = dispatcher.Call(request, reply);
  if constexpr (std::same_as<Request, gym::StartSessionRequest>) {
    if (status.ok()) orphans.NoteNew(peer, reply.session_id(), internal::IsReplayable(request));
  } else if constexpr (std::same_as<Request, gym::ForkSessionRequest>) {
    if (status.ok()) orphans.NoteFork(peer, reply.session_id(), request.session_id());
  } else if constexpr (std::same_as<Request, gym::EndSessionRequest>) {
    orphans.NoteEnd(request.session_id());
  }
  if (status.ok()) return status;
  return {status.code(), status.message().substr(0, kMaxMessageBytes)};
}

}  // namespace

absl::Status ServeGrpc(Dispatcher& dispatcher, const std::string& address, int stop_fd,
                       absl::FunctionRef<absl::Status(int port)> on_ready) {
  Orphans orphans(std::chrono::seconds(FLAGS_orphan_seconds), [&](int64_t session) {
    gym::EndSessionRequest request;
    request.set_session_id(session);
    gym::EndSessionReply reply;
    dispatcher.Call(request, reply).IgnoreError();
    LOG(INFO) << "Ended session " << session << ", whose client has gone";
  });
  const auto answer = [&](std::string_view path, const std::string& peer,
                          const std::string& bytes) {
    return Route(MethodAt(path), bytes, [&](const auto& request, auto& reply) {
      return CallFor(peer, dispatcher, orphans, request, reply);
    });
  };
  return RunGrpcServer(address, answer, [&](int port) {
    VLOG(1) << "Serving gRPC";
    RETURN_IF_ERROR(on_ready(port));
    orphans.Watch(stop_fd);
    return absl::OkStatus();
  });
}

}  // namespace spotter::runtime
