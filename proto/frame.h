// Frames carry the protocol's messages, length-prefixed, over Unix sockets. docs/protocol.md
// specifies the bytes. Services built on an older runtime rely on the format, so only add to it.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/unique_fd.h"

namespace spotter::frames {

inline constexpr uint32_t kVersion = 1;
inline constexpr size_t kMaxPayloadBytes = size_t{1} << 30;

// The host passes ("offers") its socket in this variable, as "FD:INODE". The inode lets the service
// detect that a wrapper script has opened something else under the same number.
inline constexpr char kOfferVariable[] = "SPOTTER_FRAMES";
// If this variable is "grpc", the service answers calls over gRPC instead of frames.
inline constexpr char kTransportVariable[] = "SPOTTER_TRANSPORT";
// This variable is "cuda" if the service has been placed on a GPU.
inline constexpr char kDeviceVariable[] = "SPOTTER_DEVICE";
// This variable lets the service spin between calls. A pool sets it if it has a CPU for each
// service.
inline constexpr char kSpinVariable[] = "SPOTTER_SPIN";
// This variable is the keeper's path, if the host can start services from a template.
inline constexpr char kKeeperVariable[] = "SPOTTER_KEEPER";

// The runtime creates this file in its working directory, and exits, if a call has closed one of
// its descriptors. No socket or stderr may be left to say so.
inline constexpr char kClosedDescriptorsFile[] = "/.closed-descriptors";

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

// The status for a bridge that could not reach its service. All other statuses are gRPC codes.
inline constexpr uint16_t kUnreachable = 256;

// The runtime answers a malformed request with DATA_LOSS and a message that has this prefix.
inline constexpr char kProtocolErrorPrefix[] = "Protocol error: ";

struct Header {
  uint32_t call_id = 0;
  Method method = Method::kGreeting;
  uint16_t status = 0;
};

struct Frame {
  Header header;
  // A serialised message if the status is 0, and otherwise the error's text.
  std::string payload;
};

// Blocks until the socket is ready for the poll() `events`. An error aborts the transfer.
using Wait = absl::FunctionRef<absl::Status(int events)>;

// Receive() returns Unavailable with this message if the peer disconnects in mid-frame.
inline constexpr std::string_view kCutShort = "a frame that was cut short";

// Send and Receive return Unavailable if the peer has gone, and never raise SIGPIPE. Receive
// returns DataLoss unless the bytes are exactly one frame, so the peers must take turns to send. It
// allocates only as bytes arrive, so a false length cannot exhaust memory.
// Without a `wait`, a transfer blocks for as long as the peer lives.
absl::Status Send(int socket, Header header, std::string_view payload,
                  std::optional<Wait> wait = std::nullopt);
absl::StatusOr<Frame> Receive(int socket, std::optional<Wait> wait = std::nullopt);

// After the greeting, the offered socket carries only further sockets, on which calls are made. The
// service takes each with ReceiveFd().
absl::Status SendSocket(int offered, int socket, Wait wait);

// The value of kOfferVariable for `socket`, which the child will know as `child_fd`.
std::string DescribeOffer(int socket, int child_fd);

// Takes the socket that the host offered, and hides it from this process's children. The result is
// invalid if there was no offer. Changes the environment, so call it before starting threads.
UniqueFd TakeOffer();

}  // namespace spotter::frames
