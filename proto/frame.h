// Frames: the protocol's own messages, length-prefixed, over Unix sockets. docs/protocol.md
// specifies the bytes. Services built on an older runtime rely on them, so only ever add.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/unique_fd.h"

namespace spotter::frames {

inline constexpr uint32_t kVersion = 1;
inline constexpr size_t kMaxPayloadBytes = size_t{1} << 30;

// The host offers its socket in this variable, as "FD:INODE". The inode tells the socket from
// whatever a wrapper script may have opened under the same number.
inline constexpr char kOfferVariable[] = "SPOTTER_FRAMES";
// "grpc" here asks the service to answer its calls over gRPC instead.
inline constexpr char kTransportVariable[] = "SPOTTER_TRANSPORT";
// "cuda" here tells a service that it has been placed on a GPU.
inline constexpr char kDeviceVariable[] = "SPOTTER_DEVICE";

enum class Method : uint16_t {
  kGreeting = 0,
  kGetVersion = 1,
  kGetSpaces = 2,
  kStartSession = 3,
  kForkSession = 4,
  kEndSession = 5,
  kStep = 6,
  kAddBenchmark = 7,
  kSendSessionParameter = 8,
};

// The name in the gRPC service, such as "Step". Empty for anything that is not a call.
std::string_view MethodName(Method method);

// A frame's status is a gRPC status code, or this: the bridge could not reach its service.
inline constexpr uint16_t kUnreachable = 256;

// Starts the message of the DATA_LOSS with which a runtime answers a malformed request.
inline constexpr char kProtocolErrorPrefix[] = "Protocol error: ";

struct Header {
  uint32_t call_id = 0;
  Method method = Method::kGreeting;
  uint16_t status = 0;
};

struct Frame {
  Header header;
  // A message if the status is 0, and otherwise the error's text.
  std::string payload;
};

// Blocks until the socket is ready for these poll() events. Its error ends the transfer.
using Wait = absl::FunctionRef<absl::Status(int events)>;

// The message of Receive()'s Unavailable if the peer went in mid-frame.
inline constexpr std::string_view kCutShort = "a frame that was cut short";

// Both return Unavailable if the peer has gone, and never raise SIGPIPE. Receive returns DataLoss
// for bytes that are not one frame, and allocates only as bytes arrive. It relies on the peers
// taking turns: a socket holds at most one frame in each direction.
absl::Status Send(int socket, Header header, std::string_view payload, Wait wait);
absl::StatusOr<Frame> Receive(int socket, Wait wait);

// The same, blocking for as long as the peer lives.
absl::Status Send(int socket, Header header, std::string_view payload);
absl::StatusOr<Frame> Receive(int socket);

// After the greeting, the offered socket carries only further sockets, on which calls are made.
absl::Status SendSocket(int offered, int socket, Wait wait);
// Unavailable if the host has gone. An invalid descriptor if there was no room for another.
absl::StatusOr<UniqueFd> ReceiveSocket(int offered);

// The value of kOfferVariable for `socket`, which the child will know as `child_fd`.
std::string DescribeOffer(int socket, int child_fd);

// Takes the socket that this process was offered, so that its own children never see it.
// Invalid if there is none. Changes the environment: call it before starting threads.
UniqueFd TakeOffer();

}  // namespace spotter::frames
