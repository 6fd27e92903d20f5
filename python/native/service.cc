// gym_spotter._service: the runtime, for services that are written in Python. It is apart from
// _core so that only services load the runtime.

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/io.h"
#include "python/native/events.h"
#include "python/native/gil.h"
#include "service/runtime/session.h"

namespace spotter::python {
namespace {

// Needs the GIL. The status holds the exception's traceback.
absl::Status ToStatus(nb::python_error& error) {
  const nb::object raised = TakeException(error);
  const auto is = [&](nb::handle type) {
    return PyErr_GivenExceptionMatches(raised.ptr(), type.ptr());
  };
  const nb::module_ session = nb::module_::import_("gym_spotter._session");
  const std::string text = FromText(session.attr("describe")(raised));
  if (is(session.attr("ReplaceService"))) return ReplaceService(text);
  if (is(PyExc_ValueError)) return absl::InvalidArgumentError(text);
  if (is(PyExc_MemoryError)) return absl::ResourceExhaustedError(text);
  return absl::InternalError(text);
}

EventMap ReadInfo(const nb::object& info) {
  try {
    return info.is_none() ? EventMap() : ToEvents(info);
  } catch (const nb::builtin_exception& error) {
    PyErr_Format(PyExc_TypeError, "the info has a fault: %s", error.what());
    throw nb::python_error();
  }
}

std::optional<std::string> TextOrNothing(const nb::object& value) {
  return value.is_none() ? std::nullopt : std::optional(FromText(value));
}

// The methods that each step calls. Python finds an interned name much faster than a C string.
struct MethodNames {
  nb::handle apply = PyUnicode_InternFromString("apply");
  nb::handle observe = PyUnicode_InternFromString("observe");
  nb::handle state_digest = PyUnicode_InternFromString("state_digest");
};

// Needs the GIL.
const MethodNames& Names() {
  static const MethodNames names;
  return names;
}

struct Description {
  compiler_gym::GetSpacesReply spaces;
  std::string version;
  SessionTraits traits;
};

// Owns a gym_spotter._session.Adapter.
class PythonSession final : public Session {
 public:
  // `start` and `description` must outlive the session.
  PythonSession(nb::object adapter, nb::handle start, const Description& description)
      : adapter_(std::move(adapter)), start_(start), description_(description) {}
  PythonSession(const PythonSession&) = delete;
  PythonSession& operator=(const PythonSession&) = delete;

  ~PythonSession() override {
    const nb::gil_scoped_acquire gil;
    adapter_.reset();
    if (thread_state_) PyGILState_Release(*thread_state_);
  }

  std::vector<ActionSpace> ActionSpaces() const override {
    const auto& spaces = description_.spaces.action_space_list();
    return {spaces.begin(), spaces.end()};
  }

  std::vector<ObservationSpace> ObservationSpaces() const override {
    const auto& spaces = description_.spaces.observation_space_list();
    return {spaces.begin(), spaces.end()};
  }

  std::string CompilerVersion() const override { return description_.version; }

  SessionTraits Traits() const override { return description_.traits; }

  absl::Status Start(const SessionStart& start) override {
    return CallPython([&] {
      adapter_ =
          start_(ToText(start.benchmark.uri()), ToBytes(start.benchmark.program().contents()),
                 ToText(start.action_space.name()), ToText(start.working_dir), start.on_cuda,
                 start.seed, ToValues(start.options));
      start_info_ = ReadInfo(adapter_.attr("start_info"));
      return absl::OkStatus();
    });
  }

  EventMap StartInfo() const override { return start_info_; }

  absl::StatusOr<ActionResult> Apply(const Event& action) override {
    return CallPython([&]() -> absl::StatusOr<ActionResult> {
      const nb::object reply = adapter_.attr(Names().apply)(ToValue(action));
      if (reply.is_none()) return ActionResult();
      ActionResult result{.end_of_session = nb::cast<bool>(reply[0]),
                          .had_no_effect = nb::cast<bool>(reply[1]),
                          .truncated = nb::cast<bool>(reply[4]),
                          .info = ReadInfo(reply[5]),
                          .replace_service = nb::cast<bool>(reply[6])};
      if (!reply[3].is_none()) result.reward = nb::cast<double>(reply[3]);
      if (!reply[2].is_none()) result.new_action_space = FromDict<ActionSpace>(reply[2]);
      return result;
    });
  }

  absl::StatusOr<Event> Observe(const ObservationSpace& space) override {
    return CallPython([&]() -> absl::StatusOr<Event> {
      return ToEvent(adapter_.attr(Names().observe)(ToText(space.name())));
    });
  }

  absl::StatusOr<std::unique_ptr<Session>> Fork() const override {
    return CallPython([&]() -> absl::StatusOr<std::unique_ptr<Session>> {
      nb::object copy = adapter_.attr("fork")();
      if (copy.is_none()) return Session::Fork();
      return std::make_unique<PythonSession>(std::move(copy), start_, description_);
    });
  }

  std::optional<std::string> StateDigest() const override {
    using Digest = absl::StatusOr<std::optional<std::string>>;
    const Digest digest = CallPython(
        [&]() -> Digest { return TextOrNothing(adapter_.attr(Names().state_digest)()); });
    // The runtime turns this into the call's status.
    if (!digest.ok()) throw std::runtime_error(std::string(digest.status().message()));
    return *digest;
  }

  absl::StatusOr<std::optional<std::string>> HandleParameter(const std::string& key,
                                                             const std::string& value) override {
    return CallPython([&]() -> absl::StatusOr<std::optional<std::string>> {
      return TextOrNothing(adapter_.attr("handle_parameter")(ToText(key), ToText(value)));
    });
  }

 private:
  // Runs `call` with the GIL, and turns an exception into a status.
  template <typename Call>
  auto CallPython(const Call& call) const -> decltype(call()) {
    const nb::gil_scoped_acquire gil;
    if (!thread_state_) thread_state_ = PyGILState_Ensure();
    try {
      return call();
    } catch (nb::python_error& error) {
      return ToStatus(error);
    }
  }

  // The adapter is null until the session has started.
  nb::object adapter_;
  const nb::handle start_;
  const Description& description_;
  EventMap start_info_;
  // Python discards its state for a foreign thread, threading.local included, when that thread's
  // last hold on the GIL ends. This extra hold lasts from the session's first call to its end.
  mutable std::optional<PyGILState_STATE> thread_state_;
};

// The interpreter must know of each fork, as it does of os.fork().
ServeOptions TemplateOptions(bool is_optional) {
  const auto gil = std::make_shared<std::optional<nb::gil_scoped_acquire>>();
  return {.as_template = true,
          .template_is_optional = is_optional,
          .before_fork =
              [gil] {
                gil->emplace();
                PyOS_BeforeFork();
              },
          .after_fork_in_template =
              [gil] {
                PyOS_AfterFork_Parent();
                gil->reset();
              },
          .after_fork_in_service =
              [gil] {
                PyOS_AfterFork_Child();
                gil->reset();
              }};
}

SessionTraits ReadTraits(const nb::dict& traits) {
  using enum SessionTraits::Threads;
  return {.independent_steps = nb::cast<bool>(traits["independent_steps"]),
          .threads = nb::cast<bool>(traits["on_main_thread"]) ? kMain : kOnePerSession,
          .default_observation = FromText(traits["default_observation"])};
}

int Serve(const nb::iterable& arguments, const nb::dict& spaces, const nb::str& version,
          const nb::dict& traits, const nb::callable& start, bool as_template) {
  const Description description{FromDict<compiler_gym::GetSpacesReply>(spaces), FromText(version),
                                ReadTraits(traits)};
  // glog keeps the program's name.
  static auto& words = *new std::vector<std::string>();
  for (const nb::handle argument : arguments) words.push_back(FromText(argument));
  std::vector<char*> argv = ToArgv(words);

  const ServeOptions options = as_template
                                   ? TemplateOptions(nb::cast<bool>(traits["template_is_optional"]))
                                   : ServeOptions();
  const ReleasedGil gil;
  return ServiceMain(
      static_cast<int>(words.size()), argv.data(),
      [&] { return std::make_unique<PythonSession>(nb::object(), start, description); }, options);
}

// std::hash gives the same value in every process, and is faster than zlib's checksums.
uint64_t Checksum(const nb::bytearray& observation, const nb::bytes& outcome, uint64_t checksum) {
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  for (const std::string_view part : {std::string_view(observation.c_str(), observation.size()),
                                      std::string_view(outcome.c_str(), outcome.size())})
    checksum = (checksum * kOddMultiplier) + std::hash<std::string_view>()(part);
  return checksum;
}

}  // namespace
}  // namespace spotter::python

NB_MODULE(_service, module) {
  module.def("serve", spotter::python::Serve);
  module.def("checksum", spotter::python::Checksum);
}
