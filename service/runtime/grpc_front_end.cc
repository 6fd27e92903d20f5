#include "service/runtime/grpc_front_end.h"

#include <poll.h>

#include <cerrno>
#include <chrono>

#include <glog/logging.h>
#include <grpcpp/grpcpp.h>

#include "proto/compiler_gym.grpc.pb.h"
#include "proto/frame.h"

namespace spotter::runtime {
namespace {

// A client may drop a status whose message passes 8 KiB, and one byte can be sent as three.
constexpr size_t kMaxMessageBytes = 2400;

class GymService final : public gym::CompilerGymService::Service {
 public:
  explicit GymService(Dispatcher& dispatcher) : dispatcher_(dispatcher) {}

  grpc::Status GetVersion(grpc::ServerContext*, const gym::GetVersionRequest* request,
                          gym::GetVersionReply* reply) override {
    return Answer(*request, *reply);
  }
  grpc::Status GetSpaces(grpc::ServerContext*, const gym::GetSpacesRequest* request,
                         gym::GetSpacesReply* reply) override {
    return Answer(*request, *reply);
  }
  grpc::Status StartSession(grpc::ServerContext*, const gym::StartSessionRequest* request,
                            gym::StartSessionReply* reply) override {
    return Answer(*request, *reply);
  }
  grpc::Status ForkSession(grpc::ServerContext*, const gym::ForkSessionRequest* request,
                           gym::ForkSessionReply* reply) override {
    return Answer(*request, *reply);
  }
  grpc::Status EndSession(grpc::ServerContext*, const gym::EndSessionRequest* request,
                          gym::EndSessionReply* reply) override {
    return Answer(*request, *reply);
  }
  grpc::Status Step(grpc::ServerContext*, const gym::StepRequest* request,
                    gym::StepReply* reply) override {
    return Answer(*request, *reply);
  }
  grpc::Status AddBenchmark(grpc::ServerContext*, const gym::AddBenchmarkRequest* request,
                            gym::AddBenchmarkReply* reply) override {
    return Answer(*request, *reply);
  }
  grpc::Status SendSessionParameter(grpc::ServerContext*,
                                    const gym::SendSessionParameterRequest* request,
                                    gym::SendSessionParameterReply* reply) override {
    return Answer(*request, *reply);
  }

 private:
  template <typename Request, typename Reply>
  grpc::Status Answer(const Request& request, Reply& reply) {
    const absl::Status status = dispatcher_.Call(request, reply);
    return {static_cast<grpc::StatusCode>(status.code()),
            std::string(status.message().substr(0, kMaxMessageBytes))};
  }

  Dispatcher& dispatcher_;
};

}  // namespace

absl::Status ServeGrpc(Dispatcher& dispatcher, const std::string& address, int stop_fd,
                       absl::FunctionRef<absl::Status(int port)> on_ready) {
  GymService service(dispatcher);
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
  pollfd stop{stop_fd, POLLIN};
  if (ready.ok()) TEMP_FAILURE_RETRY(poll(&stop, 1, -1));
  server->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
  return ready;
}

}  // namespace spotter::runtime
