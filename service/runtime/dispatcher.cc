#include "service/runtime/dispatcher.h"

#include <cxxabi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <new>
#include <random>
#include <stdexcept>
#include <utility>

#include <glog/logging.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "proto/extras.h"
#include "proto/frame.h"
#include "proto/validate.h"

namespace spotter::runtime {
namespace {

using internal::Activity;

// Must be called inside a catch block.
std::string DescribeException(std::string_view what) {
  const std::type_info* type = abi::__cxa_current_exception_type();
  const std::unique_ptr<char, void (*)(void*)> name(
      type ? abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr) : nullptr, std::free);
  return absl::StrCat(name ? name.get() : "exception", ": ", what);
}

absl::Status CheckIndex(std::string_view kind, int64_t index, int64_t count) {
  if (index >= 0 && index < count) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("Out-of-range ", kind, " ", index, "; choose from 0 to ", count - 1));
}

// `space` may be null.
absl::Status CheckAction(const Event& action, std::optional<int64_t> count,
                         const ActionSpace* space) {
  // A Discrete space that does not start at 0 travels as a range of integers, and has no count.
  if (!count && space && space->space().has_int64_value() &&
      internal::DetailsOf(space->space()).kind() == "Discrete") {
    const std::string fault = internal::FindSpaceViolation(action, space->space());
    if (!fault.empty()) return absl::InvalidArgumentError("There is no such action: " + fault);
  }
  if (!count) return absl::OkStatus();
  if (action.has_string_value() && space &&
      std::ranges::count(internal::UnlistedActionsOf(*space), action.string_value()) > 0)
    return absl::OkStatus();
  if (!action.has_int64_value()) return absl::InvalidArgumentError("An action must be an index");
  return CheckIndex("action", action.int64_value(), *count);
}

// Returns "" unless `space` names its actions. CheckAction() has accepted `action`.
std::string_view NameIn(const ActionSpace* space, const Event& action) {
  if (!space || !space->space().has_named_discrete()) return "";
  if (action.has_string_value()) return action.string_value();
  return space->space().named_discrete().name(static_cast<int>(action.int64_value()));
}

// A client other than Spotter sends no seed, so the service draws one.
extras::Start StartOf(const gym::StartSessionRequest& request, bool takes_seed) {
  if (auto sent = internal::Attached<extras::Start>(request)) return *std::move(sent);
  extras::Start drawn;
  if (takes_seed) drawn.set_seed(std::random_device()() >> 1);
  return drawn;
}

template <typename Reply>
void AttachUnlessEmpty(Reply& reply, const google::protobuf::MessageLite& extra) {
  if (extra.ByteSizeLong() > 0) internal::Attach(reply, extra);
}

}  // namespace

absl::Status CatchExceptions(absl::FunctionRef<absl::Status()> body) {
  try {
    return body();
  } catch (const std::invalid_argument& error) {
    return absl::InvalidArgumentError(DescribeException(error.what()));
  } catch (const std::bad_alloc& error) {
    return absl::ResourceExhaustedError(DescribeException(error.what()));
  } catch (const std::exception& error) {
    return absl::InternalError(DescribeException(error.what()));
  } catch (...) {
    return absl::InternalError(DescribeException("thrown, and not a std::exception"));
  }
}

Dispatcher::Dispatcher(SessionFactory factory, std::string working_dir)
    : factory_(std::move(factory)), working_dir_(std::move(working_dir)) {
  const char* device = getenv(frames::kDeviceVariable);
  on_cuda_ = device && std::string_view(device) == "cuda";
  const std::unique_ptr<Session> sample = factory_();
  version_.set_service_version(kVersion);
  version_.set_compiler_version(sample->CompilerVersion());
  for (ActionSpace& space : sample->ActionSpaces())
    *spaces_.add_action_space_list() = std::move(space);
  for (ObservationSpace& space : sample->ObservationSpaces()) {
    *spaces_.add_observation_space_list() = std::move(space);
  }
  traits_ = sample->Traits();
  extras::Traits declared;
  declared.set_takes_seed(traits_.takes_seed);
  declared.set_independent_steps(traits_.independent_steps);
  declared.set_default_observation(traits_.default_observation);
  AttachUnlessEmpty(spaces_, declared);
  if (traits_.threads == SessionTraits::Threads::kMain)
    main_thread_ = std::make_shared<internal::CallThread>(std::this_thread::get_id());
}

void Dispatcher::ReportToHost(int offered, int stop_fd) {
  activities_ = internal::ActivityBoard::Create(working_dir_);
  guard_.Watch(offered, stop_fd, working_dir_);
  // Only a host that owns the process can clean up after a step, by replacing it.
  if (traits_.independent_steps) children_.emplace();
}

Dispatcher::Slot::~Slot() {
  // If the thread cannot start, no call has run on it, and the session can end on any thread.
  if (thread) thread->Run([&] { session = nullptr; }).IgnoreError();
}

std::shared_ptr<internal::CallThread> Dispatcher::NewThread() const {
  return traits_.threads == SessionTraits::Threads::kOnePerSession
             ? std::make_shared<internal::CallThread>()
             : main_thread_;
}

std::shared_ptr<internal::CallThread> Dispatcher::ThreadOf(int64_t session) {
  if (traits_.threads != SessionTraits::Threads::kOnePerSession) return main_thread_;
  const std::scoped_lock lock(mutex_);
  const auto found = sessions_.find(session);
  return found == sessions_.end() ? nullptr : found->second->thread;
}

absl::Status Dispatcher::RunSessionCode(const std::shared_ptr<internal::CallThread>& thread,
                                        absl::FunctionRef<absl::Status()> handle) {
  absl::Status status;
  const auto run = [&] {
    status = CatchExceptions(handle);
    guard_.ExitIfForked();
    guard_.ExitIfDescriptorsClosed();
  };
  if (thread) {
    RETURN_IF_ERROR(thread->Run(run));
  } else {
    run();
  }
  return status;
}

template <typename Reply>
void Dispatcher::AddCheckpoint(const Slot& slot, Reply& reply) {
  // A checkpoint cannot restore an action space that an action has put in place.
  if (!slot.replayable || !slot.first_space) return;
  if (const std::optional<std::string> checkpoint = slot.session->OfferCheckpoint())
    internal::SetCheckpoint(reply, *checkpoint);
}

absl::Status Dispatcher::Handle(const gym::GetVersionRequest&, gym::GetVersionReply& reply) {
  reply = version_;
  return absl::OkStatus();
}

absl::Status Dispatcher::Handle(const gym::GetSpacesRequest&, gym::GetSpacesReply& reply) {
  reply = spaces_;
  return absl::OkStatus();
}

absl::Status Dispatcher::Handle(const gym::StartSessionRequest& request,
                                gym::StartSessionReply& reply) {
  const std::string& uri = request.benchmark().uri();
  if (uri.empty()) return absl::InvalidArgumentError("The benchmark has no URI");
  RETURN_IF_ERROR(
      CheckIndex("action space", request.action_space(), spaces_.action_space_list_size()));
  RETURN_IF_ERROR(CheckObservations(request.observation_space()));

  std::shared_ptr<const Benchmark> benchmark;
  if (request.benchmark().has_program()) {
    benchmark = std::make_shared<Benchmark>(request.benchmark());
    benchmarks_.Add(benchmark);
  } else {
    benchmark = benchmarks_.Find(uri);
  }
  if (!benchmark) return absl::NotFoundError("Benchmark not found");

  const ActionSpace& action_space = spaces_.action_space_list(request.action_space());
  PostedActivity activity(activities_, -syscall(SYS_gettid));
  activity.Begin(Activity::kStart);
  const auto watch = WatchChildren();
  std::unique_ptr<Session> session = factory_();
  const extras::Start start = StartOf(request, traits_.takes_seed);
  RETURN_IF_ERROR(session->Start({*benchmark,
                                  action_space,
                                  working_dir_,
                                  on_cuda_,
                                  start.seed(),
                                  {start.options().begin(), start.options().end()}}));
  if (const std::optional<std::string_view> checkpoint = internal::CheckpointOf(request))
    RETURN_IF_ERROR(session->RestoreCheckpoint(*checkpoint));
  extras::Outcome outcome;
  for (auto& [key, value] : session->StartInfo()) (*outcome.mutable_info())[key] = std::move(value);
  AttachUnlessEmpty(reply, outcome);
  RETURN_IF_ERROR(
      Observe(*session, request.observation_space(), *reply.mutable_observation(), activity));
  reply.set_session_id(Insert(std::make_shared<Slot>(
      std::move(session), internal::CallThread::Current(), CountActions(action_space),
      internal::IsReplayable(request), &action_space)));
  VLOG(1) << "StartSession(" << uri << ") = " << reply.session_id();
  return activity.Succeed();
}

absl::Status Dispatcher::Handle(const gym::ForkSessionRequest& request,
                                gym::ForkSessionReply& reply) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Slot> slot, Find(request.session_id()));
  const std::scoped_lock lock(slot->mutex);
  PostedActivity activity(activities_, request.session_id());
  activity.Begin(Activity::kFork);
  const auto watch = WatchChildren();
  // The checkpoint comes first, so that the copy knows of it too.
  AddCheckpoint(*slot, reply);
  ASSIGN_OR_RETURN(std::unique_ptr<Session> copy, slot->session->Fork());
  if (!copy) return absl::InternalError("Fork() returned null");
  reply.set_session_id(Insert(std::make_shared<Slot>(
      std::move(copy), NewThread(), slot->action_count, slot->replayable, slot->first_space)));
  VLOG(1) << "ForkSession(" << request.session_id() << ") = " << reply.session_id();
  return activity.Succeed();
}

absl::Status Dispatcher::Handle(const gym::EndSessionRequest& request,
                                gym::EndSessionReply& reply) {
  VLOG(1) << "EndSession(" << request.session_id() << ")";
  // `ended` is destroyed after the lock is released, because a session's destructor may be slow.
  decltype(sessions_)::node_type ended;
  const std::scoped_lock lock(mutex_);
  ended = sessions_.extract(request.session_id());
  reply.set_remaining_sessions(static_cast<int>(sessions_.size()));
  return absl::OkStatus();
}

absl::Status Dispatcher::Handle(const gym::StepRequest& request, gym::StepReply& reply) {
  VLOG(1) << "Step(" << request.session_id() << ", " << request.action_size() << " actions)";
  for (const Event& action : request.action()) {
    const std::string fault = internal::FindMalformedTensor(action);
    if (!fault.empty()) return absl::DataLossError(frames::kProtocolErrorPrefix + fault);
  }
  ASSIGN_OR_RETURN(const std::shared_ptr<Slot> slot, Find(request.session_id()));
  RETURN_IF_ERROR(CheckObservations(request.observation_space()));
  const std::scoped_lock lock(slot->mutex);
  PostedActivity activity(activities_, request.session_id());
  const auto watch = WatchChildren();
  extras::Outcome outcome;
  reply.set_action_had_no_effect(true);
  for (int i = 0; i < request.action_size() && !reply.end_of_session(); ++i) {
    const Event& action = request.action(i);
    const absl::Status valid = CheckAction(action, slot->action_count, slot->first_space);
    activity.Begin(Activity::kAction, i, valid.ok() ? NameIn(slot->first_space, action) : "");
    RETURN_IF_ERROR(valid);
    absl::StatusOr<ActionResult> result;
    try {
      result = reply.action_had_no_effect() ? slot->session->Apply(action)
                                            : slot->session->ApplyAfterEffect(action);
    } catch (...) {
      // The exception becomes a status here, so that the checks below run after a throw too.
      result = CatchExceptions([]() -> absl::Status { throw; });
    }
    // An action that has failed may have forked too.
    guard_.ExitIfForked();
    if (watch) RETURN_IF_ERROR(watch->CheckForNewChildren());
    RETURN_IF_ERROR(result.status());
    RETURN_IF_ERROR(NoteResult(*std::move(result), *slot, reply, outcome));
  }
  AttachUnlessEmpty(reply, outcome);
  internal::SetStateDigest(reply, Digest(*slot));
  RETURN_IF_ERROR(
      Observe(*slot->session, request.observation_space(), *reply.mutable_observation(), activity));
  if (!reply.end_of_session()) AddCheckpoint(*slot, reply);
  return activity.Succeed();
}

absl::Status Dispatcher::NoteResult(ActionResult result, Slot& slot, gym::StepReply& reply,
                                    extras::Outcome& outcome) const {
  if (!result.had_no_effect) reply.set_action_had_no_effect(false);
  if (result.new_action_space) {
    if (traits_.independent_steps)
      return absl::InternalError("An independent step cannot replace the action space");
    slot.action_count = CountActions(*result.new_action_space);
    slot.first_space = nullptr;
    *reply.mutable_new_action_space() = *std::move(result.new_action_space);
  }
  reply.set_end_of_session(result.end_of_session || result.truncated);
  outcome.set_truncated(result.truncated);
  outcome.set_terminated(result.truncated && result.end_of_session);
  if (result.reward)
    outcome.set_reward(outcome.has_reward() ? outcome.reward() + *result.reward : *result.reward);
  for (auto& [key, value] : result.info) (*outcome.mutable_info())[key] = std::move(value);
  if (result.replace_service) outcome.set_replace_service(true);
  return absl::OkStatus();
}

absl::Status Dispatcher::Handle(const gym::AddBenchmarkRequest& request, gym::AddBenchmarkReply&) {
  for (const Benchmark& benchmark : request.benchmark()) {
    VLOG(1) << "AddBenchmark(" << benchmark.uri() << ")";
    benchmarks_.Add(std::make_shared<Benchmark>(benchmark));
  }
  return absl::OkStatus();
}

absl::Status Dispatcher::Handle(const gym::SendSessionParameterRequest& request,
                                gym::SendSessionParameterReply& reply) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Slot> slot, Find(request.session_id()));
  const std::scoped_lock lock(slot->mutex);
  PostedActivity activity(activities_, request.session_id());
  const auto watch = WatchChildren();
  for (const gym::SessionParameter& parameter : request.parameter()) {
    activity.Begin(Activity::kParameter, 0, parameter.key());
    ASSIGN_OR_RETURN(std::optional<std::string> answer,
                     slot->session->HandleParameter(parameter.key(), parameter.value()));
    if (!answer) {
      ASSIGN_OR_RETURN(answer, HandleBuiltInParameter(parameter));
    }
    reply.add_reply(*std::move(answer));
  }
  internal::SetStateDigest(reply, Digest(*slot));
  return activity.Succeed();
}

absl::StatusOr<std::shared_ptr<Dispatcher::Slot>> Dispatcher::Find(int64_t id) {
  const std::scoped_lock lock(mutex_);
  const auto found = sessions_.find(id);
  // CompilerGym's client matches these words.
  if (found == sessions_.end()) return absl::NotFoundError(absl::StrCat("Session not found: ", id));
  return found->second;
}

int64_t Dispatcher::Insert(std::shared_ptr<Slot> slot) {
  const std::scoped_lock lock(mutex_);
  sessions_[next_id_] = std::move(slot);
  return next_id_++;
}

std::unique_ptr<ChildWatch::Call> Dispatcher::WatchChildren() {
  return children_ ? std::make_unique<ChildWatch::Call>(*children_) : nullptr;
}

std::optional<uint64_t> Dispatcher::Digest(const Slot& slot) {
  const std::optional<std::string> state =
      slot.replayable ? slot.session->StateDigest() : std::nullopt;
  // Unlike absl::Hash, std::hash gives the same value in every process.
  return state ? std::optional(std::hash<std::string>()(*state)) : std::nullopt;
}

absl::Status Dispatcher::CheckObservations(const Indices& indices) const {
  for (const int index : indices) {
    RETURN_IF_ERROR(CheckIndex("observation space", index, spaces_.observation_space_list_size()));
  }
  return absl::OkStatus();
}

absl::Status Dispatcher::Observe(Session& session, const Indices& indices, Events& observations,
                                 PostedActivity& activity) const {
  for (const int index : indices) {
    const ObservationSpace& space = spaces_.observation_space_list(index);
    activity.Begin(Activity::kObservation, index, space.name());
    ASSIGN_OR_RETURN(*observations.Add(), session.Observe(space));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Dispatcher::HandleBuiltInParameter(
    const gym::SessionParameter& parameter) {
  const std::string& key = parameter.key();
  if (key == "service.benchmark_cache.get_size_in_bytes") return absl::StrCat(benchmarks_.bytes());
  if (key == "service.benchmark_cache.get_max_size_in_bytes")
    return absl::StrCat(benchmarks_.limit());
  if (key != "service.benchmark_cache.set_max_size_in_bytes") {
    return absl::InvalidArgumentError("Unknown parameter: " + key);
  }
  size_t limit = 0;
  if (!absl::SimpleAtoi(parameter.value(), &limit)) {
    return absl::InvalidArgumentError(
        absl::StrCat(key, " takes a count of bytes, not \"", parameter.value(), "\""));
  }
  benchmarks_.set_limit(limit);
  return parameter.value();
}

}  // namespace spotter::runtime
