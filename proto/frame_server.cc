#include "proto/frame_server.h"

#include <poll.h>
#include <sys/socket.h>

#include <atomic>
#include <cerrno>
#include <list>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "proto/frame.pb.h"

namespace spotter::frames {
namespace {

constexpr auto kResourceExhausted = static_cast<uint16_t>(absl::StatusCode::kResourceExhausted);

// Returns whether the socket can take another call.
bool AnswerCall(int socket, const Handler& handler) {
  const absl::StatusOr<Frame> request = Receive(socket);
  if (absl::IsDataLoss(request.status()) || request.status().message() == kCutShort) {
    const Reply reply = MalformedRequest(request.status().message());
    Send(socket, {.status = reply.status}, reply.payload).IgnoreError();
  }
  if (!request.ok()) return false;
  Header header = request->header;
  Reply reply = handler(header.method, request->payload);
  if (reply.payload.size() > kMaxPayloadBytes) {
    reply = {kResourceExhausted, absl::StrCat("the reply has ", reply.payload.size(),
                                              " bytes, above the limit of ", kMaxPayloadBytes)};
  }
  header.status = reply.status;
  return Send(socket, header, reply.payload).ok();
}

// One socket, and the thread that answers it.
class Worker {
 public:
  explicit Worker(UniqueFd socket) : socket_(std::move(socket)) {}

  // Lets a call in flight send its reply.
  ~Worker() { shutdown(socket_.get(), SHUT_RD); }

  // The socket while it has no thread, and otherwise -1.
  int unserved_socket() const { return thread_.joinable() ? -1 : socket_.get(); }
  bool finished() const { return finished_; }

  // Starts the thread, once a call has arrived. If that fails, the call is refused, and the next
  // one tries again.
  void Start(const Handler& handler) {
    try {
      thread_ = std::jthread([this, &handler] {
        while (AnswerCall(socket_.get(), handler)) continue;
        shutdown(socket_.get(), SHUT_RDWR);
        finished_ = true;
      });
    } catch (const std::system_error& error) {
      finished_ = !AnswerCall(socket_.get(), [&](Method, const std::string&) {
        return Reply{kResourceExhausted, absl::StrCat("cannot start a thread: ", error.what())};
      });
    }
  }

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
    workers.remove_if([](const Worker& worker) { return worker.finished(); });
    std::vector<pollfd> fds = {{offered, POLLIN}, {stop_fd, POLLIN}};
    for (const Worker& worker : workers) fds.push_back({worker.unserved_socket(), POLLIN});
    if (TEMP_FAILURE_RETRY(poll(fds.data(), fds.size(), -1)) < 0 || fds[1].revents) return;
    for (auto ready = fds.begin() + 2; Worker& worker : workers) {
      if (ready++->revents) worker.Start(handler);
    }
    if (!fds[0].revents) continue;
    absl::StatusOr<UniqueFd> socket = ReceiveSocket(offered);
    if (!socket.ok()) return;
    if (socket->valid()) workers.emplace_back(*std::move(socket));
  }
}

}  // namespace spotter::frames
