// This program was written against release 3f03463. Never edit it to fit a later release: if it
// stops compiling or working, that release has broken its users' programs too.
//
// It is a host that uses every public function, method, field and enumerator, and names the fields
// of each struct in their order. It takes the address of a running loop_tool service, and needs
// service.cc on PATH as `counter`.

// Each header is followed by the names that it must declare. A header comes before any that
// includes it, so a name that moves out of its header's reach is an error here.
#include <spotter/proto/host.pb.h>
using spotter::HostReport, spotter::Placement;
#include <spotter/proto/service_error.pb.h>
using spotter::ServiceError;
#include <spotter/proto/compiler_gym.pb.h>
using compiler_gym::GetSpacesReply;
#include <spotter/proto/spaces.h>
using spotter::ActionNames, spotter::AsNumber, spotter::CountActions, spotter::kDefaultBenchmark;
using spotter::ActionSpace, spotter::Benchmark, spotter::Event, spotter::ObservationSpace;
#include <spotter/supervisor/channel/request.h>
using spotter::Callback, spotter::Request, spotter::ResultOf;
#include <spotter/supervisor/error/service_error.h>
using spotter::GetServiceError, spotter::Render;
#include <spotter/supervisor/guest/cancellation.h>
using spotter::Cancellation;
#include <spotter/supervisor/guest/log.h>
using spotter::LogCallback, spotter::LogLevel, spotter::SetLogCallback;
#include <spotter/supervisor/placement/device.h>
using spotter::Device, spotter::GpuUse;
#include <spotter/supervisor/placement/resources.h>
using spotter::Resources, spotter::WhenFull;
#include <spotter/supervisor/process/process.h>
using spotter::Process, spotter::ProcessExit, spotter::ProcessOptions, spotter::VariableChanges;
#include <spotter/supervisor/host/host.h>
using spotter::InspectHost, spotter::InspectOptions;
#include <spotter/supervisor/env/benchmark.h>
using spotter::BenchmarkFromFile, spotter::BenchmarkFromSource, spotter::BenchmarkFromUri;
using spotter::BenchmarksInDirectory;
#include <spotter/supervisor/env/recovery.h>
using spotter::Recovery, spotter::RecoveryOptions, spotter::Recycling, spotter::RestartPolicy;
#include <spotter/supervisor/env/service.h>
using spotter::Program, spotter::Service, spotter::ServiceOptions, spotter::Transport;
#include <spotter/supervisor/env/spec.h>
using spotter::EnvironmentSpec, spotter::RewardSpace;
#include <spotter/supervisor/env/environment.h>
using spotter::Action, spotter::Environment, spotter::EpisodeOptions, spotter::ParameterScope;
using spotter::StepResult;
#include <spotter/supervisor/env/pool.h>
using spotter::Pool, spotter::PoolOptions;
#include <spotter/supervisor/env/spares.h>
using spotter::WarmSpares;
#include <spotter/supervisor/env/registry.h>
using spotter::FindEnvironment, spotter::ListEnvironments, spotter::Make, spotter::MakeAsync;
using spotter::Register;
#include <spotter/spotter.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <source_location>

namespace {

using Names = std::vector<std::string>;
using Where = std::source_location;

void Expect(bool holds, const std::string& detail = "", Where where = Where::current()) {
  if (holds) return;
  std::cerr << where.file_name() << ":" << where.line() << ": this check failed\n" << detail;
  std::_Exit(1);
}

void Ok(const absl::Status& status, Where where = Where::current()) {
  Expect(status.ok(), Render(GetServiceError(status)), where);
}

template <typename T>
T Ok(absl::StatusOr<T> result, Where where = Where::current()) {
  Ok(result.status(), where);
  return *std::move(result);
}

template <typename T>
T Await(const Request<T>& request, Where where = Where::current()) {
  return Ok(std::move(request.Wait()), where);
}

ServiceError::Cause CauseOf(const absl::Status& status) { return GetServiceError(status).cause(); }

EnvironmentSpec CounterSpec() {
  const Program program{
      .command = {"counter"}, .directory = "/", .gpu_use = GpuUse::kNever, .log_files = {"log"}};
  const RewardSpace gain{.name = "gain",
                         .observation = "value",
                         .goal = RewardSpace::Goal::kMaximize,
                         .scale_from = "",
                         .scale_to = ""};
  return {.id = "counter-v0",
          .description = "Counts",
          .program = program,
          .address = "",
          .benchmark = kDefaultBenchmark,
          .cpu_dataset = "",
          .cuda_dataset = "",
          .observation_space = "value",
          .state_observation = "",
          .rewards = {gain, {"loss", "value", RewardSpace::Goal::kMinimize}},
          .action_aliases = {{"plus", "add"}}};
}

ServiceOptions EveryOption() {
  const Resources resources{.gpus = 1,
                            .gpu_memory = 0,
                            .exclusive_gpus = false,
                            .cpus = 1,
                            .siblings = 1,
                            .pin = false,
                            .display = false,
                            .gpu_of_screen = std::map<std::string, std::string>(),
                            .when_full = WhenFull::kWait,
                            .wait_timeout = absl::Minutes(1),
                            .memory_limit = uint64_t{1} << 33,
                            .batch = std::optional(false)};
  Expect(resources != Resources{.when_full = WhenFull::kFail});
  const RestartPolicy restarts{.max_restarts = 10,
                               .max_restarts_by_cause = {{ServiceError::KILLED, 5}},
                               .window = absl::Minutes(1),
                               .first_backoff = absl::Milliseconds(1),
                               .max_backoff = absl::Milliseconds(2)};
  const Recycling recycling{.after_episodes = 100, .above_memory = uint64_t{1} << 33};
  return {
      .device = Device::kCpu,
      .transport = Transport::kAuto,
      .start_timeout = absl::Minutes(1),
      .call_timeout = absl::Minutes(1),
      .stop_grace = absl::Seconds(30),
      .variables = VariableChanges{{"USE_FACTORY", "1"}, {"DISPLAY", std::nullopt}},
      .cancellation = Ok(Cancellation::Create()),
      .verbose = false,
      .crash_reports = false,
      .resources = resources,
      .recovery = RecoveryOptions{.enabled = true, .restarts = restarts, .recycling = recycling}};
}

void UseDefaultsAndSpaces() {
  const ServiceOptions options;
  Expect(options.device == Device::kAuto && options.device != Device::kCuda);
  Expect(options.transport == Transport::kAuto && options.crash_reports && !options.verbose);
  Expect(options.resources.when_full == WhenFull::kFallBack && options.recovery.enabled);
  Expect(Program().gpu_use == GpuUse::kUnknown && PoolOptions().size == 1);
  Expect(RewardSpace().goal == RewardSpace::Goal::kMinimize);
  Expect(std::get<std::string>(Action("add").value) == "add");
  Expect(AsNumber(std::get<Event>(Action(size_t{2}).value)) == 2);

  const ActionSpace space = spotter::NamedActions("space", {"a", "b"});
  Expect(CountActions(space) == 2 && ActionNames(space) == Names{"a", "b"});
  Expect(AsNumber(spotter::DoubleEvent(0.5)) == 0.5 && !AsNumber(spotter::StringEvent("text")));
  Expect(spotter::Int64VectorEvent({1, 2}).int64_tensor().value_size() == 2);
  const spotter::ObservationTraits timing{.deterministic = false, .platform_dependent = true};
  Expect(spotter::Int64Observation("a", timing).platform_dependent());
  Expect(spotter::DoubleObservation("b").deterministic());
  Expect(spotter::StringObservation("c").space().has_string_value());
  Expect(spotter::Int64VectorObservation("d", 2, 0, 9).space().has_int64_box());
}

void UseRegistryAndBenchmarks() {
  Ok(Register(CounterSpec()));
  Expect(ListEnvironments().back().id == "counter-v0");
  Expect(Ok(FindEnvironment("loop_tool-v0")).program.gpu_use == GpuUse::kOnDemand);
  Expect(CauseOf(FindEnvironment("none").status()) == ServiceError::USAGE);

  std::filesystem::create_directory("sources");
  std::ofstream("sources/a.c") << "int a;\n";
  Expect(BenchmarkFromUri("set-v0/one").uri() == "benchmark://set-v0/one");
  const Benchmark plain = Ok(BenchmarkFromFile("sources/a.c"));
  const Benchmark flagged = Ok(BenchmarkFromSource("sources/a.c", {"-DA"}));
  Expect(plain.program().contents() == "int a;\n" && plain.uri() != flagged.uri());
  Expect(Ok(BenchmarksInDirectory("sources")).at(0).uri() == plain.uri());
  Expect(Ok(BenchmarksInDirectory("sources", {"-DA"})).at(0).uri() == flagged.uri());
}

void RunEpisodes() {
  const ServiceOptions options = EveryOption();
  const EpisodeOptions episodes{.benchmark = BenchmarkFromUri("set-v0/one"),
                                .action_space = "default",
                                .observation_space = "value",
                                .reward_space = "gain"};
  Environment env = Ok(Make("counter-v0", options, episodes));
  Expect(Ok(env.SendParameter("increment", "3", ParameterScope::kEveryEpisode)) == "by 3");
  Expect(Ok(env.Reset()).int64_value() == 1);
  const StepResult step = Ok(env.Step("plus"));
  Expect(step.observation.int64_value() == 4 && step.reward == 3 && !step.done);
  Expect(!step.action_had_no_effect && step.recovery == Recovery::kNone);
  Expect(Ok(env.Multistep({1, std::string("add"), spotter::Int64Event(0)})).reward == 10);
  Expect(Ok(env.Observe("calls")).int64_tensor().value(1) == 2);
  Expect(Ok(env.Observe("start")).string_value() == "default cpu benchmark://set-v0/one");
  Expect(Ok(env.Observe("half")).double_value() == 7);

  const Environment& view = env;
  const GetSpacesReply& spaces = view.spaces();
  const ObservationSpace* observation = view.observation_space();
  Expect(spaces.action_space_list_size() == 2 && observation->name() == "value");
  Expect(view.actions() == Names{"add", "double", "add", "add"} && view.episode_reward() == 13);
  Expect(view.benchmark().uri() == "benchmark://set-v0/one");
  Expect(view.action_space().name() == "default" && view.placement().device() == Placement::CPU);
  Expect(view.reward_spaces().size() == 2 && view.reward_space()->name == "gain");
  Expect(Ok(env.Reward("loss")) == -13);

  Environment fork = Ok(env.Fork());
  Expect(fork.pid() == view.pid() && Ok(fork.Step("widen")).action_space_changed);
  Expect(Ok(fork.Step("twice")).observation.int64_value() == 28);
  fork = Ok(env.ForkIntoOwnProcess());
  Expect(fork.pid() != env.pid() && Ok(fork.Step("end")).done);

  // The service's digest is what makes this recovery a verified one.
  Expect(kill(env.pid(), SIGKILL) == 0);
  const StepResult recovered = Ok(env.Step("noop"));
  Expect(recovered.recovery == Recovery::kVerified && recovered.recovery != Recovery::kUnverified);
  Expect(recovered.action_had_no_effect && view.recoveries() == 1);
  const ServiceError error = GetServiceError(env.Step("exit").status());
  Expect(error.cause() == ServiceError::EXITED && error.exit_code() == 14, Render(error));
  Expect(CauseOf(env.SendParameter("none", "").status()) == ServiceError::REJECTED);

  Ok(env.Reset({.benchmark = Ok(BenchmarkFromFile("sources/a.c")), .action_space = "short"}));
  Expect(Ok(env.Step(0)).observation.int64_value() == 11);
  options.cancellation->Cancel();
  Expect(options.cancellation->cancelled());
  Expect(CauseOf(env.Step(0).status()) == ServiceError::CANCELLED);
  options.cancellation->Reset();
  Ok(env.Close());
  Expect(CauseOf(env.Reset().status()) == ServiceError::CLOSED);
}

void RunRequests() {
  int calls = 0;
  const auto count = [&calls](auto& result) { calls += result.ok(); };
  Environment env = Await(MakeAsync(CounterSpec(), {}, {}, count));
  Expect(Await(env.ResetAsync({}, count)).int64_value() == 1);
  Callback<StepResult> callback = [&calls](ResultOf<StepResult>& step) { calls += step.ok(); };
  const Request<StepResult> request = env.StepAsync("add", std::move(callback));
  Expect(request.WaitFor(absl::Minutes(1)) && request.done());
  request.Cancel();
  const Request<StepResult>::Result& result = request.Wait();
  Expect(Ok(result).reward == 1);
  Await(env.SendParameterAsync("increment", "2", ParameterScope::kThisEpisode, count));
  Expect(Await(env.MultistepAsync({"add", "double"}, count)).reward == 6);
  Expect(Await(env.ObserveAsync("value", count)).int64_value() == 8);
  Expect(Await(env.RewardAsync("gain", count)) == 0);
  Expect(Await(env.ForkAsync(count)).pid() == env.pid());
  Expect(Await(env.ForkIntoOwnProcessAsync(count)).pid() != env.pid());
  Await(env.CloseAsync(count));
  env = Await(MakeAsync("counter-v0", {}, {}, count));
  Expect(calls == 11);

  // Every trailing argument may be left out.
  Await(env.ResetAsync());
  Await(env.StepAsync(0));
  Await(env.MultistepAsync({0}));
  Await(env.SendParameterAsync("increment", "2"));
  Await(env.RewardAsync("gain"));
  Await(env.ForkIntoOwnProcessAsync());
  Expect(Await(Await(env.ForkAsync()).ObserveAsync("value")).int64_value() == 3);
  Await(env.CloseAsync());
  Expect(Await(MakeAsync("counter-v0")).pid() != Await(MakeAsync(CounterSpec())).pid());
  Expect(Ok(Make("counter-v0")).pid() != Ok(Make(CounterSpec())).pid());
}

void RunPoolAndSpares() {
  const PoolOptions two{.size = 2, .spares = 1, .measure_alone = true, .every_cpu = false};
  Pool pool = Ok(Pool::Create(CounterSpec(), {}));
  pool = Ok(Pool::Create(CounterSpec(), two, {.device = Device::kCpu}, {.reward_space = "loss"}));
  Expect(std::as_const(pool).size() == 2 && Ok(Ok(pool.Reset()).at(1)).int64_value() == 1);
  Expect(Ok(Ok(pool.Step({"noop", "add"})).at(1)).reward == -1);
  Ok(pool.Send(1, "double"));
  const Pool::Outcome outcome = Ok(pool.Recv()).at(0);
  Expect(outcome.slot == 1 && Ok(outcome.result).observation.int64_value() == 4);
  Ok(pool.SendReset(0));
  Ok(pool.SendReset(1, {.action_space = "short"}));
  Expect(Ok(pool.Recv(2, absl::Minutes(1))).size() == 2);
  Expect(pool[1].action_space().name() == "short");
  Expect(Ok(Ok(pool.Reset({.observation_space = "half"})).at(0)).double_value() == 0.5);
  Ok(pool.Close());

  WarmSpares spares = Ok(WarmSpares::Create(CounterSpec()));
  Expect(Ok(Ok(spares.Make()).Reset()).int64_value() == 1);
  spares = Ok(WarmSpares::Create(CounterSpec(), 2, {.device = Device::kCpu}));
  Expect(spares.Await() == 2 && Ok(spares.Make({.reward_space = ""})).reward_space() == nullptr);
}

// Makes the protocol's eight calls in each of their three forms.
void CallService(Service service) {
  compiler_gym::AddBenchmarkRequest add;
  add.add_benchmark()->set_uri(kDefaultBenchmark);
  compiler_gym::StartSessionRequest start;
  *start.mutable_benchmark() = add.benchmark(0);
  // These requests are for session 0, which is the first to start.
  const compiler_gym::ForkSessionRequest fork;
  compiler_gym::StepRequest step;
  *step.add_action() = spotter::Int64Event(0);
  step.add_observation_space(0);
  const compiler_gym::SendSessionParameterRequest parameters;
  compiler_gym::EndSessionRequest end;

  Expect(Ok(service.GetVersion()).compiler_version() == "counter 1");
  Expect(Ok(service.GetSpaces()).observation_space_list_size() == 4);
  Ok(service.AddBenchmark(add));
  Expect(Ok(service.StartSession(start)).session_id() == 0);
  Expect(Ok(service.Step(step)).observation(0).int64_value() == 2);
  Ok(service.SendSessionParameter(parameters));
  end.set_session_id(Ok(service.ForkSession(fork)).session_id());
  Expect(Ok(service.EndSession(end)).remaining_sessions() == 1);

  int calls = 0;
  const auto call_each = [&](const auto&... callback) {
    Await(service.GetVersionAsync(callback...));
    Await(service.GetSpacesAsync(callback...));
    Await(service.AddBenchmarkAsync(add, callback...));
    Await(service.StartSessionAsync(start, callback...));
    Await(service.StepAsync(step, callback...));
    Await(service.SendSessionParameterAsync(parameters, callback...));
    end.set_session_id(Await(service.ForkSessionAsync(fork, callback...)).session_id());
    Await(service.EndSessionAsync(end, callback...));
  };
  call_each();
  call_each([&calls](auto& reply) { calls += reply.ok(); });
  Expect(calls == 8);

  const Service& view = service;
  Ok(view.status());
  Expect(view.pid() > 0 && std::filesystem::is_directory(view.working_dir()));
  Expect(view.spaces().action_space_list_size() == 2);
  Expect(view.placement().device() == Placement::CPU);
  Ok(service.Stop());
}

void RunServices(const std::string& address) {
  const Program program = CounterSpec().program;
  CallService(Ok(Service::Start(program)));
  CallService(Ok(Service::Start(program, {.transport = Transport::kGrpc})));
  Service service = Await(Service::StartAsync(program));
  Await(service.StopAsync());
  service = Await(Service::StartAsync(program, {}, nullptr));
  Await(service.StopAsync(nullptr));

  Expect(Ok(Service::Attach(address)).pid() == 0);
  Expect(Ok(Service::Attach(address, {})).working_dir().empty());
  Expect(Await(Service::AttachAsync(address)).pid() == 0);
  Expect(Await(Service::AttachAsync(address, {}, nullptr)).pid() == 0);
  Environment env = Ok(Make(EnvironmentSpec{.address = address}, {},
                            {.benchmark = BenchmarkFromUri("loop_tool-cpu-v0/64"),
                             .observation_space = "action_state",
                             .reward_space = ""}));
  Expect(Ok(env.Reset()).int64_tensor().value(1) == 64);
}

void RunProcessesAndInspect() {
  const std::shared_ptr<Cancellation> cancellation = Ok(Cancellation::Create());
  const ProcessOptions options{.command = {"sh", "-c", "echo $WORD; pwd >&2; exit 3"},
                               .variables = {{"WORD", "hello"}},
                               .directory = "/",
                               .stop_grace = absl::ZeroDuration()};
  Process process = Ok(Process::Start(options));
  const ProcessExit ended = Ok(process.Wait(absl::Minutes(1), cancellation.get()));
  Expect(ended.exit_code == 3 && ended.signal == 0 && !ended.forced && ended.excess_memory == 0);
  Expect(ended.stdout_tail == "hello\n" && ended.stderr_tail == "/\n");
  process = Ok(Process::Start({.command = {"tail", "-f", "/dev/null"}}));
  Expect(std::as_const(process).running() && std::as_const(process).pid() > 0);
  Expect(CauseOf(process.Wait(absl::ZeroDuration()).status()) == ServiceError::TIMED_OUT);
  Expect(!Ok(process.Stop()).exit_code.has_value());

  const InspectOptions inspect{.variables = {{"CUDA_VISIBLE_DEVICES", ""}},
                               .timeout = absl::Seconds(15),
                               .cancellation = cancellation.get()};
  const HostReport host = Ok(InspectHost(inspect));
  Expect(host.cpu().count() > 0 && host.cuda().devices().empty());
  static_assert(std::is_same_v<decltype(InspectHost()), absl::StatusOr<HostReport>>);

  // A program may build the results too, as a test double would.
  const ProcessExit made{.exit_code = std::nullopt,
                         .signal = SIGKILL,
                         .forced = true,
                         .stdout_tail = "",
                         .stderr_tail = "",
                         .excess_memory = 0};
  const Pool::Outcome outcome{.slot = 0,
                              .result = StepResult{.observation = Event(),
                                                   .reward = 0.5,
                                                   .done = made.forced,
                                                   .action_had_no_effect = false,
                                                   .action_space_changed = false,
                                                   .recovery = Recovery::kNone}};
  Expect(Ok(outcome.result).done);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): an exception should end the program as a failure.
int main(int argc, char** argv) {
  Expect(argc == 2);
  std::atomic<int> lines = 0;
  const LogCallback log = [&lines](LogLevel level, std::string_view line) {
    lines += (level == LogLevel::kInfo || level == LogLevel::kWarning) && !line.empty();
  };
  SetLogCallback(log);
  UseDefaultsAndSpaces();
  UseRegistryAndBenchmarks();
  RunEpisodes();
  RunRequests();
  RunPoolAndSpares();
  RunServices(argv[1]);
  RunProcessesAndInspect();
  SetLogCallback(nullptr);
  Expect(lines > 0);
  std::cout << "ok\n";
}
