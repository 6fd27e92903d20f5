// The protocol as a client sees it, and the launch contract.

#include <fcntl.h>

#include <csignal>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/io.h"
#include "base/unique_fd.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

namespace gym = ::compiler_gym;

// The local addresses, in the kernel's hexadecimal, of the TCP sockets on which `pid` listens.
std::vector<std::string> ListeningAddresses(pid_t pid) {
  const std::string process = absl::StrCat("/proc/", pid);
  std::set<std::string> sockets;
  for (const std::string& fd : ListDirectory(process + "/fd")) {
    std::error_code closed;
    sockets.insert(std::filesystem::read_symlink(absl::StrCat(process, "/fd/", fd), closed));
  }
  std::vector<std::string> addresses;
  const std::string table =
      ReadFile(process + "/net/tcp").value_or("") + ReadFile(process + "/net/tcp6").value_or("");
  for (const std::string_view line : absl::StrSplit(table, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> fields = absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (fields[3] == "0A" && sockets.contains("socket:[" + fields[9] + "]"))
      addresses.push_back(fields[1]);
  }
  return addresses;
}

class RuntimeTest : public CleanTest, public ::testing::WithParamInterface<Transport> {
 protected:
  absl::StatusOr<int64_t> StartSession(const std::string& uri,
                                       std::optional<std::string> program = "") {
    gym::StartSessionRequest request;
    request.mutable_benchmark()->set_uri(uri);
    if (program) request.mutable_benchmark()->mutable_program()->set_contents(*program);
    const auto reply = service_.StartSession(request);
    return reply.ok() ? absl::StatusOr<int64_t>(reply->session_id()) : reply.status();
  }

  absl::StatusOr<gym::StepReply> Step(int64_t session, const std::vector<Event>& actions,
                                      const std::vector<int>& observations = {}) {
    gym::StepRequest request;
    request.set_session_id(session);
    request.mutable_action()->Assign(actions.begin(), actions.end());
    request.mutable_observation_space()->Assign(observations.begin(), observations.end());
    return service_.Step(request);
  }

  absl::StatusOr<std::string> Cache(const std::string& key, const std::string& value = "") {
    gym::SendSessionParameterRequest request;
    gym::SessionParameter* parameter = request.add_parameter();
    parameter->set_key("service.benchmark_cache." + key);
    parameter->set_value(value);
    const auto reply = service_.SendSessionParameter(request);
    return reply.ok() ? absl::StatusOr<std::string>(reply->reply(0)) : reply.status();
  }

  int End(int64_t session) {
    gym::EndSessionRequest request;
    request.set_session_id(session);
    return Must(service_.EndSession(request)).remaining_sessions();
  }

  Service service_ =
      Must(Service::Start({{Runfile("tests/fakes/faulty_service")}}, {.transport = GetParam()}));
};

INSTANTIATE_TEST_SUITE_P(Transports, RuntimeTest,
                         ::testing::Values(Transport::kAuto, Transport::kGrpc));

TEST_P(RuntimeTest, LoadsGrpcOnlyToServeIt) {
  const std::string maps = ReadFile(absl::StrCat("/proc/", service_.pid(), "/maps")).value_or("");
  EXPECT_EQ(maps.find("/libgrpc.so") != maps.npos, GetParam() == Transport::kGrpc);
}

TEST_P(RuntimeTest, DescribesItself) {
  EXPECT_EQ(Must(service_.GetVersion()).compiler_version(), "faulty 1.0");
  EXPECT_EQ(Must(service_.GetSpaces()).observation_space_list(0).name(), "count");
}

TEST_P(RuntimeTest, UnderSpotterItHasNoPortAndAPrivateDirectory) {
  EXPECT_THAT(ListeningAddresses(service_.pid()), IsEmpty());
  EXPECT_EQ(ReadFile(service_.working_dir() + "/pid.txt"), absl::StrCat(service_.pid()));
  EXPECT_EQ(std::filesystem::status(service_.working_dir()).permissions(),
            std::filesystem::perms::owner_all);
}

TEST_P(RuntimeTest, SessionsCountFromZero) {
  EXPECT_EQ(Must(StartSession("a")), 0);
  EXPECT_EQ(Must(service_.ForkSession({})).session_id(), 1);
  EXPECT_EQ(End(0), 1);
  EXPECT_EQ(End(0), 1);
  const absl::Status ended = Step(0, {}).status();
  EXPECT_TRUE(absl::IsNotFound(ended));
  EXPECT_EQ(ErrorOf(ended).status_message(), "Session not found: 0");
  EXPECT_TRUE(Must(Step(1, {})).action_had_no_effect());
}

TEST_P(RuntimeTest, RefusesBadRequestsAndLives) {
  EXPECT_TRUE(absl::IsInvalidArgument(StartSession("").status()));
  Must(StartSession("a"));
  for (const Event& action : {Int64Event(-1), Int64Event(12), StringEvent("add")}) {
    EXPECT_TRUE(absl::IsInvalidArgument(Step(0, {action}).status()));
  }
  EXPECT_TRUE(absl::IsInvalidArgument(Step(0, {Int64Event(0)}, {99}).status()));
  EXPECT_EQ(Must(Step(0, {}, {0})).observation(0).int64_value(), 0);
}

TEST_P(RuntimeTest, BenchmarksAreCachedByUri) {
  EXPECT_EQ(ErrorOf(StartSession("a", std::nullopt)).status_message(), "Benchmark not found");
  for (const std::string program : {"old", "new"}) {
    gym::AddBenchmarkRequest request;
    request.add_benchmark()->set_uri("a");
    request.mutable_benchmark(0)->mutable_program()->set_contents(program);
    Must(service_.AddBenchmark(request));
  }
  EXPECT_EQ(
      Must(Step(Must(StartSession("a", std::nullopt)), {}, {1})).observation(0).string_value(),
      "new");
}

TEST_P(RuntimeTest, CacheDropsTheLeastRecentlyUsed) {
  const std::string program(1000, 'x');
  Must(StartSession("a", program));
  EXPECT_EQ(Must(Cache("get_max_size_in_bytes")), "268435456");
  EXPECT_EQ(Must(Cache("set_max_size_in_bytes", "2500")), "2500");
  Must(StartSession("b", program));
  Must(StartSession("a", std::nullopt));
  Must(StartSession("c", program));
  EXPECT_TRUE(absl::IsNotFound(StartSession("b", std::nullopt).status()));
  Must(StartSession("a", std::nullopt));
  EXPECT_EQ(Must(Cache("get_size_in_bytes")), "2018");
  EXPECT_TRUE(absl::IsInvalidArgument(Cache("set_max_size_in_bytes", "-1").status()));
}

TEST_P(RuntimeTest, DeadServiceKeepsItsFirstError) {
  kill(service_.pid(), SIGKILL);
  EXPECT_THAT(ErrorOf(service_.GetVersion()), Is(ServiceError::KILLED, "SIGKILL"));
  Must(service_.Stop());
  EXPECT_THAT(ErrorOf(service_.status()), Is(ServiceError::KILLED, "SIGKILL"));
}

TEST_P(RuntimeTest, StoppedServiceLeavesNothingThoughItsHandleLives) {
  Must(service_.Stop());
  EXPECT_THAT(Leaks(), IsEmpty());
  EXPECT_EQ(ErrorOf(service_.GetVersion()).cause(), ServiceError::CLOSED);
}

class ByHandTest : public CleanTest {
 protected:
  // Returns once the service has said where it listens.
  Process StartByHand(const std::string& flags, const std::string& place = "127.0.0.1:") {
    const Fifo line(Path("line"));
    Process process =
        Must(Process::Start({{"bash", "-c",
                              absl::StrCat("exec ", Runfile("tests/fakes/faulty_service"), " ",
                                           flags, " > >(head -n 1 >", line.path(), ")")}}));
    const std::string text = line.Read();
    EXPECT_THAT(text, StartsWith("Listening on " + place));
    address_ = absl::StripAsciiWhitespace(text.substr(text.rfind(' ')));
    return process;
  }

  std::string port() const { return address_.substr(address_.find(':') + 1); }

  std::string address_;
};

TEST_F(ByHandTest, FollowsTheLaunchContract) {
  Process process = StartByHand("--working_dir=" + Path("work") + " -v=1 --alsologtostderr");
  EXPECT_EQ(ReadFile(Path("work/port.txt")), port());
  EXPECT_EQ(ReadFile(Path("work/pid.txt")), absl::StrCat(process.pid()));
  EXPECT_THAT(ListeningAddresses(process.pid()), ElementsAre(HasSubstr("0100007F:")));

  for (int client = 0; client < 2; ++client) {
    Environment environment = Must(Make(EnvironmentSpec{.address = address_}));
    Must(environment.Reset());
    Must(environment.Step("add"));
    EXPECT_EQ(environment.pid(), 0);
  }
  const ProcessExit exit = Must(process.Stop());
  EXPECT_EQ(exit.exit_code, 0);
  EXPECT_THAT(exit.stderr_tail, AllOf(HasSubstr("Step(1, 1 actions)"), HasSubstr("EndSession(1)")));
  EXPECT_THAT(ListDirectory(Path("work/logs")), Not(IsEmpty()));
}

TEST_F(ByHandTest, SessionEndsEvenAfterACancellation) {
  const Process process = StartByHand("--working_dir=" + Path("work"));
  const auto cancellation = Must(Cancellation::Create());
  Environment environment =
      Must(Make(EnvironmentSpec{.address = address_}, {.cancellation = cancellation}));
  Must(environment.Reset());
  cancellation->Cancel();
  Must(environment.Close());
  gym::EndSessionRequest nothing;
  nothing.set_session_id(99);
  EXPECT_EQ(Must(Must(Service::Attach(address_)).EndSession(nothing)).remaining_sessions(), 0);
}

TEST_F(ByHandTest, PortThatIsTakenIsAnError) {
  const Process first = StartByHand("");
  Process second = Must(Process::Start({{Runfile("tests/fakes/faulty_service"), "--port=" + port(),
                                         "--working_dir=" + Path("work")}}));
  const ProcessExit exit = Must(second.Wait(absl::InfiniteDuration()));
  EXPECT_EQ(exit.exit_code, 1);
  EXPECT_THAT(exit.stderr_tail, HasSubstr("cannot listen on " + address_));
  EXPECT_EQ(ReadFile(Path("work/port.txt")), std::nullopt);
}

TEST_F(ByHandTest, PathWithoutItsPrefixIsAnError) {
  Process process =
      Must(Process::Start({{Runfile("tests/fakes/faulty_service"), "--listen=/some/socket"}}));
  const ProcessExit exit = Must(process.Wait(absl::InfiniteDuration()));
  EXPECT_EQ(exit.exit_code, 1);
  EXPECT_THAT(exit.stderr_tail, HasSubstr("--listen unix:/some/socket"));
}

TEST_F(ByHandTest, ListensOnAUnixSocketOfItsOwners) {
  // The test's own directory may have too long a path for a socket.
  const UniqueFd directory(open(Path("").c_str(), O_PATH | O_CLOEXEC));
  const std::string path = absl::StrCat("/proc/", getpid(), "/fd/", directory.get(), "/socket");
  const Fifo ended(Path("ended"));
  Process process =
      StartByHand(absl::StrCat("--listen unix:", path,
                               " --orphan_seconds=0 --logtostderr 2> >(grep -m 1 'has gone' >",
                               ended.path(), "; cat >/dev/null)"),
                  "unix:" + path);
  EXPECT_THAT(ListeningAddresses(process.pid()), IsEmpty());
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);

  for (const auto& [taken, reason] :
       {std::pair<std::string, const char*>(path, "another service is listening"),
        {"/" + std::string(107, 'x'), "1 to 107 bytes"},
        {"/no/such/directory/socket", "directory missing"}}) {
    Process second =
        Must(Process::Start({{Runfile("tests/fakes/faulty_service"), "--listen=unix:" + taken}}));
    const ProcessExit exit = Must(second.Wait(absl::InfiniteDuration()));
    EXPECT_EQ(exit.exit_code, 1);
    EXPECT_THAT(exit.stderr_tail, HasSubstr(reason));
  }
  {
    gym::StartSessionRequest start;
    start.mutable_benchmark()->set_uri("benchmark://a-v0/a");
    start.mutable_benchmark()->mutable_program()->set_contents("");
    Must(Must(Service::Attach(address_)).StartSession(start));
  }
  EXPECT_THAT(ended.Read(), HasSubstr("Ended session 0"));
  EXPECT_EQ(Must(process.Stop()).exit_code, 0);
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(ByHandTest, AttachedServiceThatDiesIsUnreachable) {
  const Process process = StartByHand("--working_dir=" + Path("work"));
  Environment environment = Must(
      Make(EnvironmentSpec{.address = address_}, {.recovery = {.restarts = {.max_restarts = 2}}}));
  Must(environment.Reset());
  const ServiceError error = ErrorOf(environment.Step("crash"));
  EXPECT_THAT(error, Is(ServiceError::UNREACHABLE, address_));
  EXPECT_THAT(error.actions(), ElementsAre("crash"));
}

TEST_F(ByHandTest, AttachedEpisodesSurviveSomeoneElsesRestart) {
  Process process = StartByHand("--digest");
  Environment first = Must(Make(EnvironmentSpec{.address = address_}));
  Must(first.Reset());
  Environment second = Must(first.Fork());
  Must(first.Step("add"));
  Must(second.Multistep({"add", "add"}));
  Must(process.Stop());
  process = StartByHand("--digest --port=" + port());

  // The new process gives the second the id that the first had.
  EXPECT_EQ(Must(second.Step("add")).recovery, Recovery::kVerified);
  EXPECT_EQ(Must(first.Observe("count")).int64_value(), 1);
  EXPECT_EQ(Must(second.Observe("count")).int64_value(), 3);
}

TEST_F(ByHandTest, AConnectionThatWasLostWhileIdleIsRenewed) {
  Process process = StartByHand("--digest");
  Service service = Must(Service::Attach(address_));
  Must(process.Stop());
  process = StartByHand("--digest --port=" + port());
  EXPECT_EQ(Must(service.GetVersion()).compiler_version(), "faulty 1.0");
}

TEST_F(ByHandTest, SessionsOfAVanishedClientAreFreed) {
  const Fifo ended(Path("ended"));
  // The shell passes on the first line that says so. Stopping the service stops that reader too, so
  // a late line kills the service with SIGPIPE, before it could remove a directory of its own.
  const auto flags = [&](const std::string& grace) {
    return absl::StrCat("--working_dir=", Path("work"), " --orphan_seconds=", grace,
                        " --logtostderr 2> >(grep -m 1 'has gone' >", ended.path(),
                        "; cat >/dev/null)");
  };
  gym::StartSessionRequest start;
  start.mutable_benchmark()->set_uri("benchmark://a-v0/a");
  start.mutable_benchmark()->mutable_program()->set_contents("");
  gym::EndSessionRequest nothing;
  nothing.set_session_id(99);
  {
    const Process process = StartByHand(flags("0"));
    Service staying = Must(Service::Attach(address_));
    Must(staying.StartSession(start));
    Must(Must(Service::Attach(address_)).StartSession(start));
    EXPECT_THAT(ended.Read(), HasSubstr("Ended session 1"));
    EXPECT_EQ(Must(staying.EndSession(nothing)).remaining_sessions(), 1);
  }
  // Any other client may come back, but an Environment would replay.
  const Fifo hang(Path("hang"));
  const Process process = StartByHand("--fifo=" + hang.path() + " " + flags("3600"));
  Must(Must(Service::Attach(address_)).StartSession(start));
  Environment environment = Must(Make(EnvironmentSpec{.address = address_}));
  Must(environment.Reset());
  const Request<StepResult> stuck = environment.StepAsync("hang");
  hang.Read();
  stuck.Cancel();
  EXPECT_THAT(ended.Read(), HasSubstr("Ended session 1"));
  EXPECT_EQ(Must(Must(Service::Attach(address_)).EndSession(nothing)).remaining_sessions(), 1);
}

}  // namespace
}  // namespace spotter::test
