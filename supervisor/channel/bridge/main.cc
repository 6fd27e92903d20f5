// Usage: spotter-bridge (--wait | --fail-fast | --once) ADDRESS
//
// Forwards frames to a gRPC service without parsing them, so that no host has to link gRPC. It
// greets the host once the service answers. If the service is down, --wait keeps trying and the
// other modes greet with kUnreachable. --once also never reconnects after losing its connection.

#include <atomic>
#include <climits>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <glog/logging.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include "absl/strings/str_cat.h"
#include "proto/frame_server.h"

namespace spotter::frames {
namespace {

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxPayloadBytes);
  // An error's message counts as metadata, and gRPC replaces a status that exceeds this limit.
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, 1 << 20);
  // gRPC would otherwise send even calls to 127.0.0.1 through $http_proxy.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A call that changes state must never be sent twice.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // An episode may be idle for days, and its session ends if the connection is closed.
  arguments.SetInt(GRPC_ARG_CLIENT_IDLE_TIMEOUT_MS, INT_MAX);
  // By default gRPC waits a second before it reconnects. 100 ms is the least that it allows.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 100);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

// The bridge sets no deadlines. The host enforces them, and kills the bridge when one passes.
class Bridge {
 public:
  explicit Bridge(const std::string& address) : channel_(OpenChannel(address)), stub_(channel_) {}

  // Call this only when connected. It starts a thread that uses the Bridge, so never destroy the
  // Bridge afterwards.
  void NeverReconnect() {
    std::thread([this] {
      channel_->WaitForStateChange(GRPC_CHANNEL_READY, gpr_inf_future(GPR_CLOCK_MONOTONIC));
      disconnected_ = true;
    }).detach();
  }

  // Calls a method that does not exist. Any gRPC server answers that without running service code.
  grpc::Status Ping(bool wait) {
    std::string ignored;
    const grpc::Status status = Call("/spotter.Bridge/Ping", "", wait, ignored);
    return status.error_code() == grpc::UNIMPLEMENTED ? grpc::Status::OK : status;
  }

  Reply Forward(Method method, const std::string& request) {
    if (disconnected_) return {kUnreachable, "the connection was lost"};
    Reply reply;
    const grpc::Status status =
        Call(absl::StrCat("/compiler_gym.CompilerGymService/", MethodName(method)), request,
             /*wait=*/false, reply.payload);
    if (status.ok()) return reply;
    // A broken connection gives these codes, but so can a healthy service. A ping tells them apart.
    const bool suspect =
        status.error_code() == grpc::UNAVAILABLE || status.error_code() == grpc::CANCELLED;
    const bool lost = suspect && (!Ping(/*wait=*/false).ok() || disconnected_);
    return {lost ? kUnreachable : static_cast<uint16_t>(status.error_code()),
            status.error_message()};
  }

 private:
  grpc::Status Call(const std::string& path, const std::string& request, bool wait,
                    std::string& reply) {
    // The calling thread polls for its own reply, which saves a switch between threads.
    thread_local grpc::CompletionQueue queue;
    grpc::ClientContext context;
    context.set_wait_for_ready(wait);
    const grpc::Slice bytes(request);
    grpc::ByteBuffer buffer;
    grpc::Status status;
    const auto call = stub_.PrepareUnaryCall(&context, path, grpc::ByteBuffer(&bytes, 1), &queue);
    call->StartCall();
    call->Finish(&buffer, &status, nullptr);
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);

    std::vector<grpc::Slice> slices;
    if (status.ok() && buffer.Dump(&slices).ok()) {
      reply.reserve(buffer.Length());
      for (const grpc::Slice& slice : slices) {
        reply.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
      }
    }
    return status;
  }

  const std::shared_ptr<grpc::Channel> channel_;
  grpc::GenericStub stub_;
  std::atomic<bool> disconnected_ = false;
};

int Main(int argc, char** argv) {
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  const UniqueFd offered = TakeOffer();
  if (argc != 3 || !offered.valid()) {
    LOG(ERROR) << "spotter-bridge is a helper that only Spotter starts.";
    return 2;
  }
  const std::string_view mode = argv[1];
  // Without the event engine, each reply passes through two fewer threads. But nothing then notices
  // that an idle connection has closed, which --fail-fast must know in order to reconnect.
  if (mode != "--fail-fast") setenv("GRPC_EXPERIMENTS", "-event_engine_client", /*overwrite=*/1);
  Bridge bridge(argv[2]);
  if (const grpc::Status status = bridge.Ping(mode == "--wait"); !status.ok()) {
    Send(offered.get(), {.status = kUnreachable}, status.error_message()).IgnoreError();
  } else if (Greet(offered.get()).ok()) {
    if (mode == "--once") bridge.NeverReconnect();
    Serve(offered.get(), [&](Method method, const std::string& request) {
      return bridge.Forward(method, request);
    });
  }
  // There is nothing to save, and gRPC's own shutdown is slow.
  _exit(0);
}

}  // namespace
}  // namespace spotter::frames

int main(int argc, char** argv) { return spotter::frames::Main(argc, argv); }
