#include <array>
#include <atomic>
#include <thread>

#include "base/io.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

using ChurnTest = CleanTest;

TEST_F(ChurnTest, ManyStartsAndStopsLeaveNothing) {
  const int starts = CountFromEnvironment("CHURN_STARTS", 500);
  {
    std::atomic<int> started = 0;
    std::array<std::jthread, 16> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        while (started++ < starts) {
          Must(Must(StartProgram({Runfile("tests/fakes/raw_service")},
                                 {.stop_grace = absl::Hours(1)}))
                   .Stop());
        }
      });
    }
  }
  EXPECT_THAT(Leaks(), IsEmpty());
}

TEST_F(ChurnTest, RestartsAtOnceNeverClashOverAPort) {
  for (int i = 0; i < 50; ++i) {
    Service service = Must(StartProgram({Runfile("tests/fakes/foreign_service")},
                                        {.stop_grace = absl::ZeroDuration()}));
    EXPECT_EQ(Must(service.StartSession({})).session_id(), 0);
  }
  EXPECT_EQ(ListDirectory("/proc/self/task").size(), 1);
}

}  // namespace
}  // namespace spotter::test
