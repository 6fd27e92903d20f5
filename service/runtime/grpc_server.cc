#include "service/runtime/grpc_server.h"

#include <dlfcn.h>
#include <grpc/byte_buffer_reader.h>
#include <grpc/credentials.h>
#include <grpc/grpc.h>
#include <grpc/support/alloc.h>

#include <array>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <system_error>
#include <thread>
#include <utility>

#include <glog/logging.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"

namespace spotter::runtime {
namespace {

#define SPOTTER_GRPC_FUNCTIONS(F)            \
  F(gpr_free)                                \
  F(grpc_byte_buffer_destroy)                \
  F(grpc_byte_buffer_reader_destroy)         \
  F(grpc_byte_buffer_reader_init)            \
  F(grpc_byte_buffer_reader_peek)            \
  F(grpc_call_details_destroy)               \
  F(grpc_call_get_peer)                      \
  F(grpc_call_start_batch)                   \
  F(grpc_call_unref)                         \
  F(grpc_completion_queue_create_for_next)   \
  F(grpc_completion_queue_destroy)           \
  F(grpc_completion_queue_next)              \
  F(grpc_init)                               \
  F(grpc_insecure_server_credentials_create) \
  F(grpc_metadata_array_destroy)             \
  F(grpc_raw_byte_buffer_create)             \
  F(grpc_server_add_http2_port)              \
  F(grpc_server_cancel_all_calls)            \
  F(grpc_server_create)                      \
  F(grpc_server_credentials_release)         \
  F(grpc_server_destroy)                     \
  F(grpc_server_register_completion_queue)   \
  F(grpc_server_request_call)                \
  F(grpc_server_shutdown_and_notify)         \
  F(grpc_server_start)                       \
  F(grpc_shutdown)                           \
  F(grpc_slice_from_copied_buffer)           \
  F(grpc_slice_unref)

struct GrpcApi {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SPOTTER_DECLARE(name) decltype(&::name) name = nullptr;
  SPOTTER_GRPC_FUNCTIONS(SPOTTER_DECLARE)
#undef SPOTTER_DECLARE
};

// LoadGrpc() fills this in before any server is created.
constinit GrpcApi api;

absl::Status LoadGrpc() {
  // The wheel bundles libgrpc under a different name, so try that name first.
  const std::string bundled = absl::StrReplaceAll(SPOTTER_GRPC_SONAME, {{".so", "-spotter.so"}});
  void* library = dlopen(bundled.c_str(), RTLD_NOW);
  if (!library) library = dlopen(SPOTTER_GRPC_SONAME, RTLD_NOW);
  if (!library) return absl::FailedPreconditionError(absl::StrCat("cannot load gRPC: ", dlerror()));
#define SPOTTER_FIND(name)                                                \
  api.name = reinterpret_cast<decltype(api.name)>(dlsym(library, #name)); \
  if (!api.name) return absl::FailedPreconditionError("this libgrpc lacks " #name);
  SPOTTER_GRPC_FUNCTIONS(SPOTTER_FIND)
#undef SPOTTER_FIND
  return absl::OkStatus();
}

#undef SPOTTER_GRPC_FUNCTIONS

std::string_view View(const grpc_slice& slice) {
  return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice)), GRPC_SLICE_LENGTH(slice)};
}

// A completion queue with one operation at a time, which therefore needs no tag.
class Completions {
 public:
  Completions() = default;
  Completions(const Completions&) = delete;
  Completions& operator=(const Completions&) = delete;
  ~Completions() { api.grpc_completion_queue_destroy(queue_); }

  grpc_completion_queue* get() const { return queue_; }

  // Waits for the operation, and returns whether it succeeded within `seconds`.
  bool Await(int64_t seconds = INT64_MAX) const {
    const grpc_event event =
        api.grpc_completion_queue_next(queue_, {seconds, 0, GPR_TIMESPAN}, nullptr);
    return event.type == GRPC_OP_COMPLETE && event.success;
  }

 private:
  grpc_completion_queue* const queue_ = api.grpc_completion_queue_create_for_next(nullptr);
};

class IncomingCall {
 public:
  IncomingCall() = default;
  IncomingCall(const IncomingCall&) = delete;
  IncomingCall& operator=(const IncomingCall&) = delete;

  ~IncomingCall() {
    api.grpc_metadata_array_destroy(&metadata_);
    api.grpc_call_details_destroy(&details_);
    if (call_) api.grpc_call_unref(call_);
  }

  // Asks for the next call. `arrivals` then reports the call, or a failure at shutdown.
  bool Request(grpc_server* server, const Completions& arrivals, const Completions& own) {
    own_ = &own;
    return api.grpc_server_request_call(server, &call_, &details_, &metadata_, own.get(),
                                        arrivals.get(), nullptr) == GRPC_CALL_OK;
  }

  void Answer(const GrpcHandler& handler) {
    const std::optional<std::string> request = Receive();
    const std::unique_ptr<char, void (*)(void*)> peer(api.grpc_call_get_peer(call_), api.gpr_free);
    Send(request ? handler(View(details_.method), peer.get(), *request)
                 : frames::MalformedRequest("a call with no request"));
  }

 private:
  void Perform(std::span<const grpc_op> steps) const {
    if (api.grpc_call_start_batch(call_, steps.data(), steps.size(), nullptr, nullptr) ==
        GRPC_CALL_OK) {
      own_->Await();
    }
  }

  std::optional<std::string> Receive() const {
    grpc_byte_buffer* buffer = nullptr;
    Perform({{{.op = GRPC_OP_RECV_MESSAGE, .data = {.recv_message = {&buffer}}}}});
    const absl::Cleanup destroy = [&] { api.grpc_byte_buffer_destroy(buffer); };
    grpc_byte_buffer_reader reader = {};
    if (!buffer || !api.grpc_byte_buffer_reader_init(&reader, buffer)) return std::nullopt;
    std::string bytes;
    for (grpc_slice* slice = nullptr; api.grpc_byte_buffer_reader_peek(&reader, &slice);)
      bytes += View(*slice);
    api.grpc_byte_buffer_reader_destroy(&reader);
    return bytes;
  }

  void Send(const frames::Reply& reply) const {
    const bool ok = reply.status == 0;
    grpc_slice payload =
        api.grpc_slice_from_copied_buffer(reply.payload.data(), reply.payload.size());
    grpc_byte_buffer* const message = api.grpc_raw_byte_buffer_create(&payload, 1);
    int cancelled = 0;
    const std::array<grpc_op, 4> steps = {{
        {.op = GRPC_OP_SEND_INITIAL_METADATA},
        {.op = GRPC_OP_RECV_CLOSE_ON_SERVER, .data = {.recv_close_on_server = {&cancelled}}},
        {.op = GRPC_OP_SEND_STATUS_FROM_SERVER,
         .data = {.send_status_from_server = {.status = static_cast<grpc_status_code>(reply.status),
                                              .status_details = ok ? nullptr : &payload}}},
        {.op = GRPC_OP_SEND_MESSAGE, .data = {.send_message = {message}}},
    }};
    Perform(std::span(steps).first(ok ? 4 : 3));
    api.grpc_byte_buffer_destroy(message);
    api.grpc_slice_unref(payload);
  }

  const Completions* own_ = nullptr;
  grpc_call* call_ = nullptr;
  grpc_call_details details_ = {};
  grpc_metadata_array metadata_ = {};
};

grpc_arg IntegerArgument(const char* key, int value) {
  return {GRPC_ARG_INTEGER, const_cast<char*>(key), {.integer = value}};
}

class GrpcServer {
 public:
  GrpcServer(const std::string& address, GrpcHandler handler) : handler_(std::move(handler)) {
    std::array arguments = {
        IntegerArgument(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, frames::kMaxPayloadBytes),
        // With SO_REUSEPORT, a second service on the port would silently take half the calls.
        IntegerArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)};
    const grpc_channel_args options = {arguments.size(), arguments.data()};
    server_ = api.grpc_server_create(&options, nullptr);
    api.grpc_server_register_completion_queue(server_, arrivals_.get(), nullptr);
    grpc_server_credentials* const credentials = api.grpc_insecure_server_credentials_create();
    port_ = api.grpc_server_add_http2_port(server_, address.c_str(), credentials);
    api.grpc_server_credentials_release(credentials);
    api.grpc_server_start(server_);
    const std::scoped_lock lock(mutex_);
    AddThread();
  }

  ~GrpcServer() {
    const Completions shutdown;
    {
      const std::scoped_lock lock(requesting_);
      api.grpc_server_shutdown_and_notify(server_, shutdown.get(), nullptr);
    }
    if (!shutdown.Await(/*seconds=*/1)) {
      api.grpc_server_cancel_all_calls(server_);
      shutdown.Await();
    }
    // Join the threads in a loop, because one that has just accepted a call may start another.
    while (!TakeThreads().empty()) continue;
    api.grpc_server_destroy(server_);
  }

  int port() const { return port_; }

 private:
  std::list<std::jthread> TakeThreads() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(threads_, {});
  }

  // The caller must hold `mutex_`.
  void AddThread() {
    try {
      threads_.emplace_back([this] { Work(); });
      ++idle_;
    } catch (const std::system_error& error) {
      LOG(WARNING) << "Calls will wait for each other, for want of a thread: " << error.what();
    }
  }

  // Idle threads take turns to wait for a call. Returns false once the server is shutting down.
  bool Accept(IncomingCall& call, const Completions& own) {
    const std::scoped_lock turn(accepting_);
    if (const std::scoped_lock lock(requesting_); !call.Request(server_, arrivals_, own))
      return false;
    return arrivals_.Await();
  }

  // The thread that accepts a call also answers it.
  void Work() {
    const Completions own;
    while (true) {
      IncomingCall call;
      if (!Accept(call, own)) return;
      if (const std::scoped_lock lock(mutex_); --idle_ == 0) AddThread();
      call.Answer(handler_);
      const std::scoped_lock lock(mutex_);
      ++idle_;
    }
  }

  const GrpcHandler handler_;
  const Completions arrivals_;
  grpc_server* server_ = nullptr;
  int port_ = 0;

  // Held by the one thread that waits for a call. Taken before `requesting_`.
  std::mutex accepting_;
  // Held to request a call, and to start the shutdown. If the two overlap, gRPC may queue the
  // request after it has failed the pending ones, and the thread that made it then waits for ever.
  std::mutex requesting_;
  // Guards `threads_` and `idle_`.
  std::mutex mutex_;
  std::list<std::jthread> threads_;
  int idle_ = 0;
};

}  // namespace

absl::Status RunGrpcServer(const std::string& address, GrpcHandler handler,
                           absl::FunctionRef<absl::Status(int port)> while_serving) {
  RETURN_IF_ERROR(LoadGrpc());
  api.grpc_init();
  const absl::Cleanup shut_down = [] { api.grpc_shutdown(); };
  GrpcServer server(address, std::move(handler));
  if (server.port() != 0) return while_serving(server.port());
  return absl::UnavailableError(
      absl::StrCat("cannot listen on ", address,
                   address.starts_with("unix:")
                       ? ". Is its directory missing or read-only, or is another file there?"
                       : ". Is it in use, or not an address of this machine?"));
}

}  // namespace spotter::runtime
