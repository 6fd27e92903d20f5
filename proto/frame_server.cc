#include "proto/frame_server.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <list>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/frame.pb.h"

namespace spotter::frames {
namespace {

void AnswerCalls(int socket, const Handler& handler) {
  while (true) {
    const absl::StatusOr<Frame> request = Receive(socket);
    if (absl::IsDataLoss(request.status()) || request.status().message() == kCutShort) {
      const Reply reply = MalformedRequest(request.status().message());
      Send(socket, {.status = reply.status}, reply.payload).IgnoreError();
    }
    if (!request.ok()) return;
    Header header = request->header;
    Reply reply = handler(header.method, request->payload);
    if (reply.payload.size() > kMaxPayloadBytes) {
      reply = {static_cast<uint16_t>(absl::StatusCode::kResourceExhausted),
               absl::StrCat("the reply has ", reply.payload.size(), " bytes, above the limit of ",
                            kMaxPayloadBytes)};
    }
    header.status = reply.status;
    if (!Send(socket, header, reply.payload).ok()) return;
  }
}

// One socket and the thread that answers it.
class Worker {
 public:
  Worker(UniqueFd socket, const Handler& handler)
      : socket_(std::move(socket)), thread_([this, &handler] {
          AnswerCalls(socket_.get(), handler);
          shutdown(socket_.get(), SHUT_RDWR);
          finished_ = true;
        }) {}

  // Lets a call in flight send its reply.
  ~Worker() { shutdown(socket_.get(), SHUT_RD); }

  bool finished() const { return finished_; }

 private:
  UniqueFd socket_;
  std::atomic<bool> finished_ = false;
  std::jthread thread_;
};

}  // namespace

Reply MalformedRequest(std::string_view what) {
  return {static_cast<uint16_t>(absl::StatusCode::kDataLoss),
          absl::StrCat(kProtocolErrorPrefix, what)};
}

absl::Status Greet(int offered, const std::string& grpc_socket) {
  Greeting greeting;
  greeting.set_version(kVersion);
  greeting.set_grpc_socket(grpc_socket);
  return Send(offered, {.method = Method::kGreeting}, greeting.SerializeAsString());
}

void Serve(int offered, const Handler& handler, int stop_fd) {
  std::list<Worker> workers;
  while (true) {
    std::array<pollfd, 2> fds{{{offered, POLLIN}, {stop_fd, POLLIN}}};
    if (TEMP_FAILURE_RETRY(poll(fds.data(), fds.size(), -1)) < 0 || fds[1].revents) return;
    absl::StatusOr<UniqueFd> socket = ReceiveSocket(offered);
    if (!socket.ok()) return;
    workers.remove_if([](const Worker& worker) { return worker.finished(); });
    if (socket->valid()) workers.emplace_back(*std::move(socket), handler);
  }
}

}  // namespace spotter::frames
