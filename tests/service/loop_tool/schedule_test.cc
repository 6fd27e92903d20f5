#include "service/loop_tool/schedule.h"

#include <random>
#include <ranges>

#include "service/loop_tool/measure.h"
#include "service/loop_tool/problem.h"
#include "service/loop_tool/ptx.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

constexpr std::chrono::hours kNoLimit{24};

using loop_tool::Arrays;
using loop_tool::Backend;
using loop_tool::Schedule;

Schedule After(int64_t elements, const std::vector<int>& actions) {
  Schedule schedule(elements);
  for (const int action : actions) schedule.Apply(static_cast<Schedule::Action>(action));
  return schedule;
}

// The same every time.
std::vector<Schedule> RandomSchedules(int count, int64_t max_elements) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<Schedule> schedules;
  for (int i = 0; i < count; ++i) {
    std::vector<int> actions;
    while (actions.size() < 100) {
      const int action = static_cast<int>(random() % 5);
      actions.insert(actions.end(), action == Schedule::kUp ? 1 + random() % 8 : 1, action);
    }
    schedules.push_back(After(1 + static_cast<int64_t>(random() % max_elements), actions));
  }
  return schedules;
}

std::string Shape(const Schedule& schedule) {
  std::string shape;
  for (const loop_tool::Loop& loop : schedule.loops()) {
    shape += "(" + std::to_string(loop.size) + "," + std::to_string(loop.tail) + ")";
  }
  return shape;
}

void ExpectRightSums(Backend& backend, Arrays& arrays, const Schedule& schedule) {
  Must(backend.Compile(schedule.Lower()));
  for (const int64_t count : {schedule.elements(), schedule.elements() / 3}) {
    arrays.ClearOutput(count);
    Must(backend.UploadOutput(count));
    Must(backend.Run(count, 1, kNoLimit));
    Must(backend.DownloadOutput(count));
    EXPECT_EQ(arrays.CheckOutput(count), absl::OkStatus()) << schedule.LoopTree(false);
  }
}

// CompilerGym loses elements in both of these, and fails an assertion.
TEST(ScheduleTest, ResizingALoopWithATailKeepsEveryElement) {
  EXPECT_EQ(Shape(After(1024, {0, 1, 0, 1, 1, 1, 0, 1, 0, 1, 1, 0, 2, 0, 2})), "(341,1)(1,0)(3,0)");
  EXPECT_EQ(Shape(After(1024, {0, 1, 0, 1, 1, 1, 0, 1, 0, 1, 1, 0, 2, 0, 1})), "(170,4)(2,0)(3,0)");
}

TEST(ScheduleTest, SplitMakesTwoLoopsOfOne) {
  const Schedule schedule = After(1025, {4});
  EXPECT_EQ(Shape(schedule), "(512,1)(2,0)(1,0)(1,0)");
  EXPECT_THAT(schedule.LoopTree(false),
              HasSubstr("   for a''' in 1 : L9 \n    %3[a] <- write(%2) \n"));
  EXPECT_EQ(After(1024, std::vector<int>(20, 4)).loops().size(), Schedule::kMaxDepth);
}

TEST(ScheduleTest, LoopsAlwaysCoverTheArray) {
  for (const Schedule& schedule : RandomSchedules(2000, 5000)) {
    int64_t covered = 1;
    for (const loop_tool::Loop& loop : std::views::reverse(schedule.loops())) {
      ASSERT_GE(loop.size, 1);
      covered = covered * loop.size + loop.tail;
    }
    ASSERT_EQ(covered, schedule.elements()) << Shape(schedule);
  }
}

TEST(ProblemTest, OnlyTheDatasetChoosesCuda) {
  EXPECT_EQ(Must(loop_tool::ParseProblem("benchmark://loop_tool-cpu-v0/7?cuda")),
            (loop_tool::Problem{7, false}));
  EXPECT_EQ(Must(loop_tool::ParseProblem("loop_tool-cuda-v0/8")), (loop_tool::Problem{8, true}));
  for (const char* uri :
       {"loop_tool-cpu-v0/0", "loop_tool-cpu-v0/1e3", "loop_tool-cpu-v0/67108865", "cuda/8", ""}) {
    EXPECT_TRUE(absl::IsInvalidArgument(loop_tool::ParseProblem(uri).status())) << uri;
  }
}

TEST(ArraysTest, CheckSeesAMissedElementAndAnOverrun) {
  Arrays arrays(100);
  const auto backend = loop_tool::NewCpuBackend(arrays);
  Must(backend->Compile(Schedule(100).Lower()));
  arrays.ClearOutput(100);
  Must(backend->Run(50, 1, kNoLimit));
  EXPECT_THAT(arrays.CheckOutput(51).message(), HasSubstr("element 50"));
  EXPECT_THAT(arrays.CheckOutput(49).message(), HasSubstr("element 49"));
}

TEST(CpuBackendTest, EveryScheduleAddsRightly) {
  Arrays arrays(1000);
  const auto backend = loop_tool::NewCpuBackend(arrays);
  for (const Schedule& schedule : RandomSchedules(200, 1000))
    ExpectRightSums(*backend, arrays, schedule);
}

TEST(CpuBackendTest, RunThatIsOutOfTimeStopsAtTheThreadsNextMeeting) {
  Arrays arrays(1000);
  const auto backend = loop_tool::NewCpuBackend(arrays);
  Must(backend->Compile({{10, 100, /*threaded=*/false}, {1, 10, /*threaded=*/true}}));
  arrays.ClearOutput(1000);
  EXPECT_EQ(Must(backend->Run(1000, 5, std::chrono::nanoseconds(0))).additions, 10);
  Must(arrays.CheckOutput(10));
  EXPECT_EQ(Must(backend->Run(1000, 5, kNoLimit)).additions, 5000);
}

// The test's BUILD rule puts the fake driver on the library path.
TEST(CudaBackendTest, EveryScheduleAddsRightly) {
  Arrays arrays(600);
  const auto backend = Must(loop_tool::NewCudaBackend(arrays));
  for (const Schedule& schedule : RandomSchedules(60, 600))
    ExpectRightSums(*backend, arrays, schedule);
}

using PtxTest = CleanTest;

TEST_F(PtxTest, AssemblesForOldAndNewGpus) {
  for (const Schedule& schedule : RandomSchedules(8, loop_tool::kMaxElements)) {
    const std::string file =
        WriteFile("kernel.ptx", loop_tool::GenerateKernel(schedule.Lower()).ptx);
    for (const char* gpu : {"sm_75", "sm_90", "sm_120"}) {
      Process ptxas = Must(Process::Start({{Runfile("../conda/bin/ptxas"), "--warning-as-error",
                                            "--gpu-name", gpu, file, "-o", Path("kernel.cubin")}}));
      const ProcessExit exit = Must(ptxas.Wait(absl::InfiniteDuration()));
      EXPECT_EQ(exit.exit_code, 0) << exit.stderr_tail << exit.stdout_tail;
    }
  }
}

// Computes on the CPU, and gives the times that a slower device would.
class SlowBackend final : public Backend {
 public:
  SlowBackend(Arrays& arrays, double seconds_per_element, double seconds_per_run = 0)
      : cpu_(loop_tool::NewCpuBackend(arrays)),
        seconds_per_element_(seconds_per_element),
        seconds_per_run_(seconds_per_run) {}
  absl::Status Compile(const std::vector<loop_tool::Level>& levels) override {
    return cpu_->Compile(levels);
  }
  absl::StatusOr<loop_tool::Timing> Run(int64_t count, int times,
                                        std::chrono::nanoseconds) override {
    const double seconds =
        seconds_per_run_ + seconds_per_element_ * static_cast<double>(count * times);
    total_seconds_ += seconds;
    last_count_ = count;
    return loop_tool::Timing{Must(cpu_->Run(count, 1, kNoLimit)).additions * times, seconds};
  }
  double total_seconds() const { return total_seconds_; }
  int64_t last_count() const { return last_count_; }

 private:
  std::unique_ptr<Backend> cpu_;
  double seconds_per_element_;
  double seconds_per_run_;
  double total_seconds_ = 0;
  int64_t last_count_ = 0;
};

TEST(MeasureTest, IsRightAndBoundedAtAnySpeed) {
  const Schedule schedule(1 << 20);
  Arrays arrays(schedule.elements());
  for (const double nanoseconds : {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6}) {
    SlowBackend backend(arrays, nanoseconds * 1e-9);
    EXPECT_NEAR(Must(MeasureGigaflops(schedule, backend, arrays)) * nanoseconds, 1, 1e-6);
    EXPECT_LT(backend.total_seconds(), 50e-3);
  }
}

TEST(MeasureTest, CostOfAnEmptyRunDoesNotMakeAScheduleSlow) {
  const Schedule schedule(1 << 20);
  Arrays arrays(schedule.elements());
  SlowBackend backend(arrays, /*seconds_per_element=*/5e-11, /*seconds_per_run=*/2e-3);
  Must(MeasureGigaflops(schedule, backend, arrays));
  EXPECT_EQ(backend.last_count(), schedule.elements());
}

}  // namespace
}  // namespace spotter::test
