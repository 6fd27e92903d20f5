#include "service/runtime/grpc_server.h"

#include <chrono>

#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

// In each round a server stops while its first thread may still be asking gRPC for a call. If the
// shutdown and that request can overlap, some rounds hang.
constexpr int kStopRounds = 500;

TEST(GrpcServerTest, StopsAtAnyMomentAfterItsStart) {
  for (int round = 0; round < kStopRounds; ++round) {
    const absl::Status status = runtime::RunGrpcServer("127.0.0.1:0", nullptr, [&](int) {
      const auto stop = std::chrono::steady_clock::now() + std::chrono::microseconds(round % 250);
      while (std::chrono::steady_clock::now() < stop) continue;
      return absl::CancelledError();
    });
    ASSERT_TRUE(absl::IsCancelled(status)) << status;
  }
}

TEST(GrpcServerTest, StopsWhenItCannotListen) {
  for (int round = 0; round < kStopRounds; ++round) {
    const absl::Status status = runtime::RunGrpcServer("unix:/no/such/directory/socket", nullptr,
                                                       [](int) { return absl::OkStatus(); });
    ASSERT_TRUE(absl::IsUnavailable(status)) << status;
  }
}

}  // namespace
}  // namespace spotter::test
