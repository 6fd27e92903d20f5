#include "service/runtime/grpc_server.h"

#include <thread>

#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

// A service that cannot listen stops its server while the server's first thread is still asking
// for a call. The varying delay moves the stop across that moment. A failure is a hang.
TEST(GrpcServerTest, StopsAtAnyMomentAfterItsStart) {
  for (int round = 0; round < 1000; ++round) {
    const absl::Status status = runtime::RunGrpcServer("127.0.0.1:0", nullptr, [&](int) {
      for (int i = 0; i < round % 50; ++i) std::this_thread::yield();
      return absl::CancelledError();
    });
    ASSERT_TRUE(absl::IsCancelled(status)) << status;
  }
}

}  // namespace
}  // namespace spotter::test
