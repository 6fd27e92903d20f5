// gym_spotter._service: the runtime, for services that are written in Python. It is apart from
// _core so that only services load the runtime.

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/io.h"
#include "python/native/gil.h"
#include "python/native/values.h"
#include "service/runtime/session.h"

namespace spotter::python {
namespace {

// Runs `call` with the GIL. An exception becomes a status that holds its traceback.
template <typename Call>
auto CallPython(const Call& call) -> decltype(call()) {
  const nb::gil_scoped_acquire gil;
  try {
    return call();
  } catch (nb::python_error& error) {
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
}

std::optional<std::string> TextOrNothing(const nb::object& value) {
  return value.is_none() ? std::nullopt : std::optional(FromText(value));
}

struct Description {
  compiler_gym::GetSpacesReply spaces;
  std::string version;
};

// Owns a gym_spotter._session.Adapter, which deals in messages as dicts.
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

  absl::Status Start(const SessionStart& start) override {
    return CallPython([&] {
      adapter_ =
          start_(ToText(start.benchmark.uri()), ToBytes(start.benchmark.program().contents()),
                 ToText(start.action_space.name()), ToText(start.working_dir), start.on_cuda);
      return absl::OkStatus();
    });
  }

  absl::StatusOr<ActionResult> Apply(const Event& action) override {
    return CallPython([&]() -> absl::StatusOr<ActionResult> {
      const nb::object reply = adapter_.attr("apply")(ToValue(action));
      ActionResult result{.end_of_session = nb::cast<bool>(reply[0]),
                          .had_no_effect = nb::cast<bool>(reply[1])};
      if (!reply[2].is_none()) result.new_action_space = FromDict<ActionSpace>(reply[2]);
      return result;
    });
  }

  absl::StatusOr<Event> Observe(const ObservationSpace& space) override {
    return CallPython([&]() -> absl::StatusOr<Event> {
      return FromDict<Event>(adapter_.attr("observe")(ToText(space.name())));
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
    const Digest digest =
        CallPython([&]() -> Digest { return TextOrNothing(adapter_.attr("state_digest")()); });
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
  // The adapter is null until the session has started.
  nb::object adapter_;
  const nb::handle start_;
  const Description& description_;
};

int Serve(const nb::iterable& arguments, const nb::dict& spaces, const nb::str& version,
          const nb::callable& start) {
  const Description description{FromDict<compiler_gym::GetSpacesReply>(spaces), FromText(version)};
  // glog keeps the program's name.
  static auto& words = *new std::vector<std::string>();
  for (const nb::handle argument : arguments) words.push_back(FromText(argument));
  std::vector<char*> argv = ToArgv(words);

  const ReleasedGil gil;
  return ServiceMain(static_cast<int>(words.size()), argv.data(), [&] {
    return std::make_unique<PythonSession>(nb::object(), start, description);
  });
}

}  // namespace
}  // namespace spotter::python

NB_MODULE(_service, module) { module.def("serve", spotter::python::Serve); }
