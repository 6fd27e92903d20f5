// Usage: spotter-bridge (--wait | --fail-fast | --once) ADDRESS
//
// Forwards frames to a gRPC service without parsing them, so that no host has to link gRPC. It
// greets once the service has answered. With --fail-fast, it greets with kUnreachable if not.
// --once does that too, and gives kUnreachable for good once its first connection is lost.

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
  // An error's message counts as metadata, and past the limit the real status is lost.
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, 1 << 20);
  // Otherwise http_proxy captures even 127.0.0.1.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A call that changes state must never be sent twice.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // An episode may rest for days, and its session lasts only as long as the connection.
  arguments.SetInt(GRPC_ARG_CLIENT_IDLE_TIMEOUT_MS, INT_MAX);
  // The default waits a second before it tries again. This is the least that gRPC allows.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 100);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

// No call here has a deadline. The host keeps them, and kills the bridge when one passes.
class Bridge {
 public:
  explicit Bridge(const std::string& address) : channel_(OpenChannel(address)), stub_(channel_) {}

  // The bridge must be connected, and never be destroyed.
  void NeverReconnect() {
    std::thread([this] {
      channel_->WaitForStateChange(GRPC_CHANNEL_READY, gpr_inf_future(GPR_CLOCK_MONOTONIC));
      disconnected_ = true;
    }).detach();
  }

  // Any gRPC server answers a method that it lacks, and nothing of the service runs.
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
    // A broken connection gives these codes, but so can a healthy service.
    const bool suspect =
        status.error_code() == grpc::UNAVAILABLE || status.error_code() == grpc::CANCELLED;
    const bool lost = suspect && (!Ping(/*wait=*/false).ok() || disconnected_);
    return {lost ? kUnreachable : static_cast<uint16_t>(status.error_code()),
            status.error_message()};
  }

 private:
  grpc::Status Call(const std::string& path, const std::string& request, bool wait,
                    std::string& reply) {
    // The calling thread polls for its own reply, which saves a hand-over.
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
  // This spares each reply two of gRPC's own threads. But then nothing watches an idle connection,
  // which --fail-fast must know to renew.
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
