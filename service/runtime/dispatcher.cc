#include "service/runtime/dispatcher.h"

#include <cxxabi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <new>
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
  std::unique_ptr<Session> session = factory_();
  RETURN_IF_ERROR(session->Start({*benchmark, action_space, working_dir_, on_cuda_}));
  if (const std::optional<std::string_view> checkpoint = internal::CheckpointOf(request))
    RETURN_IF_ERROR(session->RestoreCheckpoint(*checkpoint));
  RETURN_IF_ERROR(
      Observe(*session, request.observation_space(), *reply.mutable_observation(), activity));
  reply.set_session_id(Insert(std::move(session), CountActions(action_space),
                              internal::IsReplayable(request), &action_space));
  VLOG(1) << "StartSession(" << uri << ") = " << reply.session_id();
  return activity.Succeed();
}

absl::Status Dispatcher::Handle(const gym::ForkSessionRequest& request,
                                gym::ForkSessionReply& reply) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Slot> slot, Find(request.session_id()));
  const std::scoped_lock lock(slot->mutex);
  PostedActivity activity(activities_, request.session_id());
  activity.Begin(Activity::kFork);
  // The checkpoint comes first, so that the copy knows of it too.
  AddCheckpoint(*slot, reply);
  ASSIGN_OR_RETURN(std::unique_ptr<Session> copy, slot->session->Fork());
  if (!copy) return absl::InternalError("Fork() returned null");
  reply.set_session_id(
      Insert(std::move(copy), slot->action_count, slot->replayable, slot->first_space));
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
  reply.set_action_had_no_effect(true);
  for (int i = 0; i < request.action_size(); ++i) {
    const Event& action = request.action(i);
    const absl::Status valid = CheckAction(action, slot->action_count, slot->first_space);
    activity.Begin(Activity::kAction, i, valid.ok() ? NameIn(slot->first_space, action) : "");
    RETURN_IF_ERROR(valid);
    ASSIGN_OR_RETURN(ActionResult result, reply.action_had_no_effect()
                                              ? slot->session->Apply(action)
                                              : slot->session->ApplyAfterEffect(action));
    if (!result.had_no_effect) reply.set_action_had_no_effect(false);
    if (result.new_action_space) {
      slot->action_count = CountActions(*result.new_action_space);
      slot->first_space = nullptr;
      *reply.mutable_new_action_space() = *std::move(result.new_action_space);
    }
    reply.set_end_of_session(result.end_of_session);
    if (result.end_of_session) break;
  }
  internal::SetStateDigest(reply, Digest(*slot));
  RETURN_IF_ERROR(
      Observe(*slot->session, request.observation_space(), *reply.mutable_observation(), activity));
  if (!reply.end_of_session()) AddCheckpoint(*slot, reply);
  return activity.Succeed();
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

int64_t Dispatcher::Insert(std::unique_ptr<Session> session, std::optional<int64_t> action_count,
                           bool replayable, const ActionSpace* first_space) {
  const std::scoped_lock lock(mutex_);
  sessions_[next_id_] =
      std::make_shared<Slot>(std::move(session), action_count, replayable, first_space);
  return next_id_++;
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
