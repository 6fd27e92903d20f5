#include "supervisor/host/cpu.h"

#include <sched.h>

#include "absl/strings/str_cat.h"
#include "supervisor/host/cgroup.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

constexpr char kMounts[] =
    "30 2 0:26 / /v2 rw shared:4 - cgroup2 cgroup2 rw\n"
    "31 2 0:27 /docker /v1 rw - cgroup cgroup rw,cpu,cpuacct\n";

class CpuTest : public CleanTest {
 protected:
  CpuTest() { WriteFile("proc/self/mountinfo", kMounts); }

  // "COUNT by SOURCE".
  std::string Budget(const internal::Variables& variables = {}) const {
    const CpuReport report = internal::InspectCpus(variables, Path(".")).report;
    return absl::StrCat(report.count(), " by ", report.source());
  }

  void SetUp() override {
    if (cpus_ < 2) GTEST_SKIP() << "no limit can be below one CPU";
  }

  const int64_t cpus_ = std::ssize(internal::InspectCpus({}).allowed);
  const std::string unlimited_ = absl::StrCat(cpus_, " by affinity");
};

TEST_F(CpuTest, QuotasOfVersion2) {
  WriteFile("proc/self/cgroup", "0::/job/task\n");
  WriteFile("v2/job/task/cpu.max", "max 100000\n");
  EXPECT_EQ(Budget(), unlimited_);
  WriteFile("v2/job/task/cpu.max", "150000 100000\n");
  EXPECT_THAT(Budget(), StartsWith("2 by"));
  WriteFile("v2/job/cpu.max", "1000 100000\n");
  EXPECT_EQ(Budget(), "1 by the cgroup quota of " + Path("./v2/job"));
}

TEST_F(CpuTest, QuotasOfVersion1OnAHybridMachine) {
  WriteFile("proc/self/cgroup", "3:cpu,cpuacct:/docker/a\n0::/job\n");
  WriteFile("v2/job/cpu.max", "1000 100000\n");
  WriteFile("v1/a/cpu.cfs_period_us", "100000\n");
  WriteFile("v1/a/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(Budget(), unlimited_);
  WriteFile("v1/a/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(Budget(), "1 by the cgroup quota of " + Path("./v1/a"));
}

TEST_F(CpuTest, Slurm) {
  EXPECT_EQ(Budget({{"SLURM_CPUS_PER_TASK", "1"}, {"SLURM_CPUS_ON_NODE", "72"}}),
            "1 by SLURM_CPUS_PER_TASK");
  EXPECT_EQ(Budget({{"SLURM_CPUS_ON_NODE", "1"}}), "1 by SLURM_CPUS_ON_NODE");
  EXPECT_EQ(Budget({{"SLURM_CPUS_PER_TASK", "0"}, {"SLURM_CPUS_ON_NODE", "9999"}}), unlimited_);
}

TEST_F(CpuTest, Taskset) {
  EXPECT_TRUE(Succeeded(ForkHost([&] {
    cpu_set_t last;
    CPU_ZERO(&last);
    CPU_SET(internal::InspectCpus({}).allowed.back(), &last);
    ASSERT_EQ(sched_setaffinity(0, sizeof last, &last), 0);
    EXPECT_EQ(Budget(), "1 by affinity");
  })));
}

TEST(CgroupTest, OnlyVisibleAncestorsCount) {
  EXPECT_THAT(internal::FindCgroups("cpu", "3:cpu:/docker/a/b\n", kMounts),
              ElementsAre("/v1/a/b", "/v1/a", "/v1"));
  EXPECT_THAT(internal::FindCgroups("cpu", "3:cpu:/dockerd\n", kMounts), IsEmpty());
  EXPECT_THAT(internal::FindCgroups("memory", "0::/\n", kMounts), ElementsAre("/v2"));
}

}  // namespace
}  // namespace spotter::test
