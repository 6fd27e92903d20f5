#include "service/runtime/grpc_front_end.h"

#include <chrono>
#include <concepts>

#include <gflags/gflags.h>
#include <glog/logging.h>
#include <grpcpp/grpcpp.h>

#include "proto/compiler_gym.grpc.pb.h"
#include "proto/extras.h"
#include "proto/frame.h"
#include "service/runtime/orphans.h"

DEFINE_uint32(orphan_seconds, 600,
              "How long a session outlives the connection that used it last, for its client to "
              "come back.");

namespace spotter::runtime {
namespace {

// A client may drop a status whose message passes 8 KiB, and one byte can be sent as three.
constexpr size_t kMaxMessageBytes = 2400;

class GymService final : public gym::CompilerGymService::Service {
 public:
  GymService(Dispatcher& dispatcher, Orphans& orphans)
      : dispatcher_(dispatcher), orphans_(orphans) {}

  grpc::Status GetVersion(grpc::ServerContext* context, const gym::GetVersionRequest* request,
                          gym::GetVersionReply* reply) override {
    return Answer(*context, *request, *reply);
  }
  grpc::Status GetSpaces(grpc::ServerContext* context, const gym::GetSpacesRequest* request,
                         gym::GetSpacesReply* reply) override {
    return Answer(*context, *request, *reply);
  }
  grpc::Status StartSession(grpc::ServerContext* context, const gym::StartSessionRequest* request,
                            gym::StartSessionReply* reply) override {
    return Answer(*context, *request, *reply);
  }
  grpc::Status ForkSession(grpc::ServerContext* context, const gym::ForkSessionRequest* request,
                           gym::ForkSessionReply* reply) override {
    return Answer(*context, *request, *reply);
  }
  grpc::Status EndSession(grpc::ServerContext* context, const gym::EndSessionRequest* request,
                          gym::EndSessionReply* reply) override {
    return Answer(*context, *request, *reply);
  }
  grpc::Status Step(grpc::ServerContext* context, const gym::StepRequest* request,
                    gym::StepReply* reply) override {
    return Answer(*context, *request, *reply);
  }
  grpc::Status AddBenchmark(grpc::ServerContext* context, const gym::AddBenchmarkRequest* request,
                            gym::AddBenchmarkReply* reply) override {
    return Answer(*context, *request, *reply);
  }
  grpc::Status SendSessionParameter(grpc::ServerContext* context,
                                    const gym::SendSessionParameterRequest* request,
                                    gym::SendSessionParameterReply* reply) override {
    return Answer(*context, *request, *reply);
  }

 private:
  template <typename Request, typename Reply>
  grpc::Status Answer(const grpc::ServerContext& context, const Request& request, Reply& reply) {
    if constexpr (requires { request.session_id(); })
      orphans_.NoteUse(context.peer(), request.session_id());
    const absl::Status status = dispatcher_.Call(request, reply);
    if constexpr (std::same_as<Request, gym::StartSessionRequest>) {
      if (status.ok())
        orphans_.NoteNew(context.peer(), reply.session_id(), internal::IsReplayable(request));
    } else if constexpr (std::same_as<Request, gym::ForkSessionRequest>) {
      if (status.ok()) orphans_.NoteFork(context.peer(), reply.session_id(), request.session_id());
    } else if constexpr (std::same_as<Request, gym::EndSessionRequest>) {
      orphans_.NoteEnd(request.session_id());
    }
    return {static_cast<grpc::StatusCode>(status.code()),
            std::string(status.message().substr(0, kMaxMessageBytes))};
  }

  Dispatcher& dispatcher_;
  Orphans& orphans_;
};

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
  GymService service(dispatcher, orphans);
  int port = 0;
  grpc::ServerBuilder builder;
  builder.RegisterService(&service);
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  builder.SetMaxReceiveMessageSize(frames::kMaxPayloadBytes);
  // Otherwise a second service takes the same port without a word, and gets half of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) {
    return absl::UnavailableError("cannot listen on " + address +
                                  ". Is it in use, or not an address of this machine?");
  }
  VLOG(1) << "Serving gRPC";
  const absl::Status ready = on_ready(port);
  if (ready.ok()) orphans.Watch(stop_fd);
  server->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
  return ready;
}

}  // namespace spotter::runtime
