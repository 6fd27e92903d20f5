// A service for the tests of the C API. It has each kind of action, observation and failure.

#include <spotter/session.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

namespace {

using spotter::Event;

enum Action { kAdd, kEnd, kCut, kCrash, kExit, kHang };

Event Nested() {
  Event nested;
  auto& entries = *nested.mutable_event_dict()->mutable_event();
  entries["half"] = spotter::DoubleEvent(0.5);
  entries["bytes"].mutable_byte_tensor()->set_value(std::string("\xff\0\1", 3));
  entries["words"].mutable_string_tensor()->add_value("first");
  entries["words"].mutable_string_tensor()->add_value("second");
  *entries["list"].mutable_event_list()->add_event() = spotter::Int64Event(INT64_MAX);
  compiler_gym::Opaque json;
  json.set_format("json://");
  json.set_data("{}");
  entries["json"].mutable_any_value()->PackFrom(json);
  return nested;
}

class TestSession : public spotter::Session {
 public:
  std::vector<spotter::ActionSpace> ActionSpaces() const override {
    compiler_gym::Space real;
    real.mutable_float_value();
    compiler_gym::CommandlineSpace flag_names;
    flag_names.add_name("-only");
    compiler_gym::Space flags;
    flags.mutable_any_value()->PackFrom(flag_names);
    return {
        spotter::NamedActions("named", {"add", "end", "cut", "crash", "exit", "hang"}),
        spotter::MakeActionSpace("box", spotter::MakeBox({2, 2}, -9, 9, spotter::Dtype::kInt64)),
        spotter::MakeActionSpace("text", spotter::MakeText()),
        spotter::MakeActionSpace("real", real),
        spotter::MakeActionSpace("signed", spotter::MakeDiscrete(3, -1)),
        spotter::MakeActionSpace("flags", flags)};
  }

  std::vector<spotter::ObservationSpace> ObservationSpaces() const override {
    return {spotter::Int64Observation("count"), spotter::Int64Observation("seed"),
            spotter::StringObservation("action")};
  }

  absl::Status Start(const spotter::SessionStart& start) override {
    seed_ = static_cast<int64_t>(start.seed);
    space_ = start.action_space.name();
    return absl::OkStatus();
  }

  spotter::EventMap StartInfo() const override { return {{"seed", spotter::Int64Event(seed_)}}; }

  absl::StatusOr<spotter::ActionResult> Apply(const Event& action) override {
    action_ = action;
    const int64_t index = space_ == "named" ? action.int64_value() : kAdd;
    std::cerr << "taking action " << index << "\n";
    if (index == kCrash) raise(SIGSEGV);
    if (index == kExit) _exit(7);
    if (index == kHang) {
      while (true) pause();
    }
    ++count_;
    if (space_ == "flags")
      return spotter::ActionResult{.new_action_space = spotter::NamedActions(space_, {"a", "b"})};
    return spotter::ActionResult{.end_of_session = index == kEnd,
                                 .reward = 0.5,
                                 .truncated = index == kCut,
                                 .info = {{"nested", Nested()}}};
  }

  // "action" is not always the text that it declares, which the runtime does not check.
  absl::StatusOr<Event> Observe(const spotter::ObservationSpace& space) override {
    if (space.name() == "action") return action_;
    return spotter::Int64Event(space.name() == "seed" ? seed_ : count_);
  }

 private:
  std::string space_;
  int64_t seed_ = 0;
  int64_t count_ = 0;
  Event action_;
};

}  // namespace

int main(int argc, char** argv) { return spotter::ServiceMain<TestSession>(argc, argv); }
