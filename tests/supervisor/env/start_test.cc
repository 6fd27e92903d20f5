// Services that fail to start, staged as shell scripts. $1 is --working_dir=DIR.

#include <filesystem>
#include <thread>

#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

class StartTest : public CleanTest {
 protected:
  absl::StatusOr<Service> StartScript(const std::string& body, const ServiceOptions& options = {}) {
    return Service::Start({.command = {WriteFile("svc", "#!/bin/sh\ndir=${1#*=}\n" + body + "\n")},
                           .gpu_use = GpuUse::kNever},
                          options);
  }

  const std::string faulty_ = Runfile("tests/fakes/faulty_service");
};

TEST_F(StartTest, EarlyExitGivesItsCodeOutputAndCommand) {
  const ServiceError error =
      ErrorOf(StartScript("echo usage; echo no licence >&2; sleep 1000 & exit 0"));
  EXPECT_THAT(error, Is(ServiceError::EXITED, "svc exited with code 0 before it was ready"));
  EXPECT_EQ(error.phase(), ServiceError::START);
  EXPECT_EQ(error.stderr_tail(), "no licence\n");
  EXPECT_THAT(Render(error), HasSubstr("stdout   usage\n"));
  EXPECT_THAT(error.command(),
              ElementsAre(Path("svc"), StartsWith("--working_dir=" + Path("tmp"))));
  EXPECT_FALSE(error.retryable());
}

TEST_F(StartTest, MissingProgramFailsAtTheSpawn) {
  const ServiceError error = ErrorOf(Service::Start({{Path("none")}}));
  EXPECT_EQ(error.cause(), ServiceError::PROGRAM_NOT_FOUND);
  EXPECT_EQ(error.phase(), ServiceError::SPAWN);
}

TEST_F(StartTest, InterpreterBehindEnvIsNamed) {
  EXPECT_THAT(ErrorOf(Service::Start({{WriteFile("a", "#!/usr/bin/env nothing\n")}})),
              Is(ServiceError::BAD_INTERPRETER, "interpreter nothing "));
  EXPECT_THAT(ErrorOf(Service::Start({{WriteFile("b", "#!/usr/bin/env sh\r\n")}})),
              Is(ServiceError::BAD_INTERPRETER, "CRLF"));
}

TEST_F(StartTest, HangSaysHowFarItGot) {
  const ServiceOptions brief{.start_timeout = absl::Seconds(1)};
  EXPECT_THAT(ErrorOf(StartScript("while :; do echo >$dir/noise; done", brief)),
              Is(ServiceError::TIMED_OUT, "nor written port.txt"));
  const ServiceError error =
      ErrorOf(StartScript("echo loading >&2; echo 1 >$dir/port.txt; sleep 1000", brief));
  EXPECT_THAT(error, Is(ServiceError::TIMED_OUT, "wrote port 1 to port.txt"));
  EXPECT_EQ(error.stderr_tail(), "loading\n");
  EXPECT_FALSE(error.has_signal());
}

TEST_F(StartTest, CanBeCancelled) {
  const Fifo started(Path("started"));
  const auto cancellation = Must(Cancellation::Create());
  const std::jthread user([&] {
    started.Read();
    cancellation->Cancel();
  });
  EXPECT_EQ(ErrorOf(StartScript("echo >" + started.path() + "; sleep 1000",
                                {.cancellation = cancellation}))
                .cause(),
            ServiceError::CANCELLED);
}

TEST_F(StartTest, TakesNoFreePlaceOnceCancelled) {
  const auto cancellation = Must(Cancellation::Create());
  cancellation->Cancel();
  const ServiceError error =
      ErrorOf(Service::Start({.command = {"sleep", "1000"}, .gpu_use = GpuUse::kNever},
                             {.cancellation = cancellation, .resources = {.cpus = 1}}));
  EXPECT_EQ(error.cause(), ServiceError::CANCELLED);
  EXPECT_EQ(error.phase(), ServiceError::PLACE);
}

TEST_F(StartTest, BadHandshakeIsAProtocolError) {
  EXPECT_THAT(ErrorOf(StartScript("echo ready >$dir/port.txt; sleep 1000")),
              Is(ServiceError::PROTOCOL, "\"ready\""));
  EXPECT_THAT(ErrorOf(StartScript("echo 70000 >$dir/port.txt; sleep 1000")),
              Is(ServiceError::PROTOCOL, "70000"));
  EXPECT_THAT(ErrorOf(StartScript("echo hello >&3; sleep 1000")),
              Is(ServiceError::PROTOCOL, "not a frame"));
  EXPECT_THAT(
      ErrorOf(StartScript(R"(printf 'SPOT\2\0\0\0\0\0\0\0\0\0\0\0\10\143' >&3; sleep 1000)")),
      Is(ServiceError::PROTOCOL, "version 99"));
}

TEST_F(StartTest, PortFileIsFollowedUntilItsPortAnswers) {
  // The wrapper closes the offered socket, so the runtime falls back to its port.
  Service service =
      Must(StartScript("printf 1 >$dir/port.txt; " + faulty_ + " --working_dir=$dir/inner 3<&- |" +
                       "{ read line; echo ${line##*:} >$dir/port.txt; cat; }"));
  EXPECT_EQ(Must(service.GetVersion()).compiler_version(), "faulty 1.0");
}

TEST_F(StartTest, ServiceOutlivesTheThreadThatStartedIt) {
  absl::StatusOr<Service> service;
  std::jthread([&] { service = StartProgram({faulty_}); }).join();
  EXPECT_EQ(Must(Must(std::move(service)).GetVersion()).compiler_version(), "faulty 1.0");
}

TEST_F(StartTest, StatusDoesNotWaitForAStop) {
  const Fifo asked(Path("asked"));
  const Fifo leave(Path("leave"));
  Service service = Must(StartScript("trap 'echo >" + asked.path() + "; read x <" + leave.path() +
                                         "; exit' TERM; " + faulty_ + " $1 & wait",
                                     {.stop_grace = absl::Hours(1)}));
  const std::jthread stopper([&] { Must(service.Stop()); });
  asked.Read();
  EXPECT_EQ(ErrorOf(service.status()).cause(), ServiceError::CLOSED);
  leave.Write("\n");
}

TEST_F(StartTest, CrashBehindAWrapperKeepsItsSignal) {
  EXPECT_THAT(ErrorOf(StartScript("sh -c 'kill -SEGV $$'; exit $?")),
              Is(ServiceError::CRASHED, "SIGSEGV"));
}

TEST_F(StartTest, UnwritableDirectoriesAreRemovedToo) {
  ErrorOf(StartScript("mkdir -p $dir/a/b; touch $dir/a/b/c; chmod 0 $dir/a/b $dir/a $dir"));
  EXPECT_THAT(WorkingDirectories(), IsEmpty());
}

TEST_F(StartTest, RefusesOptionsThatCannotWork) {
  EXPECT_THAT(ErrorOf(Service::Start({})), Is(ServiceError::USAGE, "empty"));
  EXPECT_THAT(ErrorOf(Service::Start({{faulty_}}, {.call_timeout = absl::ZeroDuration()})),
              Is(ServiceError::USAGE, "timeouts"));
  EXPECT_THAT(ErrorOf(Service::Attach("8080")), Is(ServiceError::USAGE, "not an address"));
  EXPECT_THAT(ErrorOf(Service::Attach("unix:" + Path("none"), {.device = Device::kCuda})),
              Is(ServiceError::USAGE, "device"));
}

TEST_F(StartTest, NobodyAtTheAddress) {
  EXPECT_THAT(ErrorOf(Service::Attach("unix:/nonexistent/socket")),
              Is(ServiceError::UNREACHABLE, "/nonexistent/socket"));
}

using CompilerGymContractTest = CleanTest;

TEST_F(CompilerGymContractTest, ServiceIsToldWhereItsFilesAre) {
  const std::string script =
      "#!/bin/sh\necho \"${COMPILER_GYM_RUNFILES-unset} $COMPILER_GYM_SITE_DATA\"\n";
  const std::string theirs = WriteFile("site/compiler_gym/envs/mlir/service/mlir-service", script);
  std::filesystem::create_symlink(theirs, Path("link"));
  const auto told = [&](std::vector<std::string> command, VariableChanges variables = {}) {
    variables.insert(
        {{"HOME", "/home/me"}, {"COMPILER_GYM_RUNFILES", {}}, {"COMPILER_GYM_SITE_DATA", {}}});
    return ErrorOf(StartProgram(std::move(command), {.variables = variables})).stdout_tail();
  };
  const std::string site_data = " /home/me/.local/share/compiler_gym\n";
  EXPECT_EQ(told({theirs}), Path("site") + site_data);
  EXPECT_EQ(told({"sh", theirs}), Path("site") + site_data);
  EXPECT_THAT(told({Path("link")}), EndsWith("/site" + site_data));
  EXPECT_EQ(told({WriteFile("compiler_gym/my_service", script)}), "unset" + site_data);
  EXPECT_EQ(told({theirs}, {{"COMPILER_GYM_RUNFILES", "a"}, {"COMPILER_GYM_SITE_DATA", "b"}}),
            "a b\n");
}

}  // namespace
}  // namespace spotter::test
