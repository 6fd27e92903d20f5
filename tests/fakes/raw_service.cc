// Usage: raw_service [FILE [close]] --working_dir=DIR
//
// The least that can start as a service. It answers its first two calls with empty messages, and
// the third with the bytes of FILE, whatever they are.

#include <unistd.h>

#include "base/io.h"
#include "base/pass_fd.h"
#include "proto/frame_server.h"

int main(int argc, char** argv) {
  namespace frames = spotter::frames;
  const spotter::UniqueFd offered = frames::TakeOffer();
  if (!frames::Greet(offered.get()).ok()) return 1;
  std::optional<spotter::UniqueFd> socket = spotter::ReceiveFd(offered.get());
  for (int call = 1; socket && call <= 3; ++call) {
    const absl::StatusOr<frames::Frame> request = frames::Receive(socket->get());
    if (!request.ok()) return 1;
    if (call < 3) {
      frames::Send(socket->get(), request->header, "").IgnoreError();
    } else {
      spotter::WriteAll(socket->get(), spotter::ReadFile(argv[1]).value_or(""));
      if (argc > 3) socket->Reset();
    }
  }
  pause();
}
