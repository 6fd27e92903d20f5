#include "supervisor/report/store.h"

#include <sys/resource.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <thread>

#include <google/protobuf/json/json.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "base/io.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

namespace fs = std::filesystem;
using internal::ListReportIds;
using internal::LoadReport;
using internal::SaveReport;

class StoreTest : public CleanTest {
 protected:
  ServiceError Crash(const ServiceOptions& options = {}) const {
    Environment environment =
        Must(Make(EnvironmentSpec{.program = {.command = {Runfile("tests/fakes/faulty_service")},
                                              .gpu_use = GpuUse::kNever}},
                  options,
                  {.benchmark = Must(BenchmarkFromFile(WriteFile("a.bc", "BC\xc0\xde"))),
                   .action_space = "risky"}));
    Must(environment.Reset());
    Must(environment.Step("add"));
    Must(environment.SendParameter("increment", "2"));
    const ServiceError error = ErrorOf(environment.Step("crash"));
    EXPECT_EQ(error.attempts(0).report(), error.report());
    return error;
  }

  static CrashReport Small() {
    CrashReport report;
    report.mutable_error()->set_summary(std::string(1000, 'x'));
    return report;
  }

  const std::string sample_ = Must(ReadFile(Runfile("tests/supervisor/report/report_v1.json")));
};

TEST_F(StoreTest, CrashLeavesOnePrivateAndCompleteReport) {
  const ServiceError error = Crash();
  ASSERT_THAT(ListReportIds(), ElementsAre(fs::path(error.report()).filename().string()));
  EXPECT_THAT(error.report(), StartsWith(Path("state/spotter/crashes/")));
  EXPECT_THAT(error.hint(), EndsWith("spotter replay --minimize " + ListReportIds()[0]));
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(Path("state"))) {
    EXPECT_EQ(static_cast<int>(entry.status().permissions()), entry.is_directory() ? 0700 : 0600);
  }

  const CrashReport report = Must(LoadReport(error.report())).report;
  EXPECT_EQ(report.format_version(), 1);
  EXPECT_EQ(report.error().stack(), error.stack());
  EXPECT_EQ(report.error().placement().device(), Placement::CPU);
  EXPECT_EQ(report.versions().compiler(), "faulty 1.0");
  EXPECT_EQ(report.episode().benchmark().program().contents(), "BC\xc0\xde");
  ASSERT_EQ(report.episode().entries_size(), 3);
  EXPECT_EQ(report.episode().entries(1).parameter().value(), "2");
  EXPECT_EQ(report.episode().entries(2).name(), "crash");
}

TEST_F(StoreTest, FailedStartLeavesAReportAndACallersMistakeNone) {
  EXPECT_EQ(ErrorOf(StartProgram({})).report(), "");
  EXPECT_EQ(Crash({.crash_reports = false}).report(), "");
  EXPECT_THAT(ListReportIds(), IsEmpty());
  EXPECT_THAT(Must(LoadReport(ErrorOf(StartProgram({"false"})).report())).report.launch().command(),
              ElementsAre("false"));
}

TEST_F(StoreTest, HoldsNoSecretVariables) {
  setenv("INHERITED_TOKEN", "hunter2", 1);
  const ServiceError error =
      Crash({.variables = {{"GIVEN_TOKEN", "hunter2"}, {"OMP_NUM_THREADS", "3"}}});
  EXPECT_THAT(Must(ReadFile(error.report() + "/report.json")),
              AllOf(Not(HasSubstr("hunter2")), HasSubstr("GIVEN_TOKEN"),
                    HasSubstr(R"("OMP_NUM_THREADS": "3")")));
}

TEST_F(StoreTest, StoreThatCannotBeWrittenCostsOnlyTheReport) {
  WriteFile("state", "a file");
  const ServiceError error = Crash();
  EXPECT_THAT(error, Is(ServiceError::CRASHED, "on action 2"));
  EXPECT_EQ(error.report(), "");
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("the crash report was not stored")));
}

TEST_F(StoreTest, LimitOnFileSizeDoesNotKillTheHost) {
  EXPECT_TRUE(Succeeded(ForkHost([] {
    const rlimit limit{100, 100};
    setrlimit(RLIMIT_FSIZE, &limit);
    EXPECT_FALSE(SaveReport(Small()).ok());
  })));
  EXPECT_THAT(ListDirectory(internal::StoreDirectory()), IsEmpty());
}

TEST_F(StoreTest, DropsTheOldestByCountAndBySize) {
  std::vector<std::string> ids(12);
  for (std::string& id : ids) id = fs::path(Must(SaveReport(Small(), {.count = 3}))).filename();
  EXPECT_THAT(ListReportIds(), ElementsAre(ids[11], ids[10], ids[9]));
  const std::string mine = WriteFile("state/spotter/crashes/notes.txt", "");
  Must(SaveReport(Small(), {.bytes = 2500}));
  EXPECT_EQ(ListReportIds().size(), 2);
  const std::string newest = Must(SaveReport(Small(), {.bytes = 1}));
  EXPECT_THAT(ListReportIds(), ElementsAre(fs::path(newest).filename().string()));
  EXPECT_TRUE(fs::exists(mine));
}

TEST_F(StoreTest, OneFailureDoesNotDriveOutTheOthers) {
  CrashReport rare = Small();
  rare.mutable_error()->set_summary("something else");
  const std::string kept = Must(SaveReport(rare));
  for (int i = 0; i < 6; ++i) Must(SaveReport(Small(), {.count = 5, .per_failure = 3}));
  EXPECT_EQ(ListReportIds().size(), 4);
  EXPECT_TRUE(fs::exists(kept));
}

TEST_F(StoreTest, ManyWritersLoseNothing) {
  {
    std::array<std::jthread, 8> threads;
    for (std::jthread& thread : threads) thread = std::jthread([] { Must(SaveReport(Small())); });
  }
  EXPECT_EQ(ListReportIds().size(), 8);
}

TEST_F(StoreTest, IdThatAnotherContainerTookIsSkipped) {
  Must(SaveReport(Small()));
  // A process's second id ends with a counter. Take the next count, for each of the coming seconds.
  const std::string last = Must(SaveReport(Small()));
  const int taken = std::stoi(last.substr(last.rfind('-') + 1)) + 1;
  const absl::Time now = absl::FromChrono(std::chrono::system_clock::now());
  for (int second = 0; second < 60; ++second) {
    const std::string time =
        absl::FormatTime("%Y%m%d-%H%M%S", now + absl::Seconds(second), absl::UTCTimeZone());
    WriteFile(absl::StrCat("state/spotter/crashes/", time, "-", getpid(), "-", taken, "/file"), "");
  }
  const std::string path = Must(SaveReport(Small()));
  EXPECT_THAT(path, EndsWith(absl::StrCat("-", taken + 1)));
  EXPECT_EQ(Must(LoadReport(path)).report.id(), fs::path(path).filename());
}

// This sample must stay readable, whole, in every later release.
TEST_F(StoreTest, ReadsFormatVersion1) {
  CrashReport strict;
  Must(google::protobuf::json::JsonStringToMessage(sample_, &strict));
  const CrashReport report = Must(LoadReport(WriteFile("r.json", sample_))).report;
  EXPECT_THAT(report.error(), Is(ServiceError::CRASHED, "on action 3 (fire) of qsort.c"));
  EXPECT_THAT(report.error().stack(), HasSubstr("WriteToNowhere"));
  EXPECT_THAT(report.error().logs(0).tail(), HasSubstr("noted"));
  EXPECT_EQ(report.launch().call_timeout(), "5m");
  EXPECT_EQ(report.episode().benchmark().program().contents(), "int main() {}\n");
  EXPECT_EQ(report.episode().entries(0).parameter().key(), "increment");
  EXPECT_EQ(report.episode().entries(3).action().int64_value(), 3);
  Must(LoadReport(
      WriteFile("windows.json", "\xef\xbb\xbf" + absl::StrReplaceAll(sample_, {{"\n", "\r\n"}}))));
}

TEST_F(StoreTest, ReportThatCannotBeReadSaysWhy) {
  const auto load = [&](const std::string& text) {
    return ErrorOf(LoadReport(WriteFile("r.json", text)));
  };
  EXPECT_THAT(load(sample_.substr(0, sample_.size() / 2)), Is(ServiceError::USAGE, "truncated"));
  EXPECT_THAT(load(""), Is(ServiceError::USAGE, "truncated"));
  EXPECT_THAT(load(R"({"format_version": 2, "error": []})"),
              Is(ServiceError::USAGE, "Update Spotter"));
  EXPECT_THAT(load("{}"), Is(ServiceError::USAGE, "not a crash report"));
  EXPECT_THAT(ErrorOf(LoadReport("")), Is(ServiceError::USAGE, "no crash reports"));
  EXPECT_THAT(ErrorOf(LoadReport("nothing")).hint(), HasSubstr("spotter crashes"));
}

TEST_F(StoreTest, LinkOutOfTheStoreEarnsNoTrust) {
  EXPECT_TRUE(Must(LoadReport(Must(SaveReport(Small())))).in_own_store);
  WriteFile("download/report.json", sample_);
  fs::create_directory_symlink(Path("download"), internal::StoreDirectory() + "/20260101-000000-1");
  EXPECT_FALSE(Must(LoadReport("20260101-000000-1")).in_own_store);
}

}  // namespace
}  // namespace spotter::test
