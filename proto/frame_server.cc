#include "proto/frame_server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <list>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/pass_fd.h"

namespace spotter::frames {
namespace {

constexpr auto kResourceExhausted = static_cast<uint16_t>(absl::StatusCode::kResourceExhausted);

// One socket, and the thread that answers it.
class Worker {
 public:
  Worker(UniqueFd socket, bool may_spin) : socket_(std::move(socket)), may_spin_(may_spin) {}

  // Lets a call in flight send its reply.
  ~Worker() { shutdown(socket_.get(), SHUT_RD); }

  // The socket while it has no thread, and otherwise -1.
  int unserved_socket() const { return thread_.joinable() ? -1 : socket_.get(); }
  bool finished() const { return finished_; }

  // Starts the thread, once a call has arrived. If that fails, the call is refused, and the next
  // one tries again.
  void Start(const Handler& handler, const FindThread& find_thread) {
    try {
      thread_ = std::jthread([this, &handler, &find_thread] {
        AnswerAll(handler, find_thread);
        shutdown(socket_.get(), SHUT_RDWR);
        finished_ = true;
      });
    } catch (const std::system_error& error) {
      if (ReceiveCall()) {
        Answer([&](Method, const std::string&) {
          return Reply{kResourceExhausted, absl::StrCat("cannot start a thread: ", error.what())};
        });
      }
      finished_ = !open_;
    }
  }

 private:
  void AnswerAll(const Handler& handler, const FindThread& find_thread) {
    UniqueFd wake;
    internal::Spinner spinner(may_spin_);
    while (ReceiveCall()) {
      const std::shared_ptr<internal::CallThread> thread =
          find_thread ? find_thread(*call_) : nullptr;
      if (thread && !wake.valid()) wake.Reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
      const auto answer_its_calls = [&] {
        do {
          Answer(handler);
        } while (open_ && thread->AwaitReadable(socket_.get(), wake.get(), spinner) &&
                 ReceiveCall() && find_thread(*call_) == thread);
      };
      if (!thread || !wake.valid() || !thread->Run(answer_its_calls).ok()) Answer(handler);
    }
  }

  // Waits for a call, unless one is yet to be answered. Returns false if no more will come.
  bool ReceiveCall() {
    if (call_ || !open_) return open_;
    absl::StatusOr<Frame> request = Receive(socket_.get());
    if (absl::IsDataLoss(request.status()) || request.status().message() == kCutShort) {
      const Reply reply = MalformedRequest(request.status().message());
      Send(socket_.get(), {.status = reply.status}, reply.payload).IgnoreError();
    }
    open_ = request.ok();
    if (open_) call_ = std::make_unique<Frame>(*std::move(request));
    return open_;
  }

  void Answer(const Handler& handler) {
    const std::unique_ptr<Frame> call = std::move(call_);
    Reply reply = handler(call->header.method, call->payload);
    if (reply.payload.size() > kMaxPayloadBytes) {
      reply = {kResourceExhausted, absl::StrCat("the reply has ", reply.payload.size(),
                                                " bytes, above the limit of ", kMaxPayloadBytes)};
    }
    call->header.status = reply.status;
    open_ = Send(socket_.get(), call->header, reply.payload).ok();
  }

  UniqueFd socket_;
  const bool may_spin_;
  // The call that has been received and not yet answered, if there is one.
  std::unique_ptr<Frame> call_;
  bool open_ = true;
  std::atomic<bool> finished_ = false;
  std::jthread thread_;
};

}  // namespace

Reply MalformedRequest(std::string_view what) {
  return {static_cast<uint16_t>(absl::StatusCode::kDataLoss),
          absl::StrCat(kProtocolErrorPrefix, what)};
}

absl::Status Greet(int offered, Greeting greeting) {
  greeting.set_version(kVersion);
  return Send(offered, {.method = Method::kGreeting}, greeting.SerializeAsString());
}

void Serve(int offered, const Handler& handler, int stop_fd, const FindThread& find_thread) {
  const bool may_spin = getenv(kSpinVariable) != nullptr;
  std::list<Worker> workers;
  while (true) {
    workers.remove_if([](const Worker& worker) { return worker.finished(); });
    std::vector<pollfd> fds = {{offered, POLLIN}, {stop_fd, POLLIN}};
    for (const Worker& worker : workers) fds.push_back({worker.unserved_socket(), POLLIN});
    if (TEMP_FAILURE_RETRY(poll(fds.data(), fds.size(), -1)) < 0 || fds[1].revents) return;
    for (auto ready = fds.begin() + 2; Worker& worker : workers) {
      if (ready++->revents) worker.Start(handler, find_thread);
    }
    if (!fds[0].revents) continue;
    std::optional<UniqueFd> socket = ReceiveFd(offered);
    if (!socket) return;
    if (socket->valid()) workers.emplace_back(*std::move(socket), may_spin);
  }
}

}  // namespace spotter::frames
