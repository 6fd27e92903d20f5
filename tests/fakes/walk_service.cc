// A random walk that uses what a service can say beyond CompilerGym's protocol.

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <random>
#include <thread>

#include "service/runtime/session.h"

namespace spotter {
namespace {

// The variables are not flags, because main() needs them before ServiceMain() parses any.
bool IsSet(const char* variable) { return getenv(variable) != nullptr; }

void Note(const std::string& line) {
  if (IsSet("DIARY")) std::ofstream(getenv("DIARY"), std::ios::app) << line << " ";
}

[[noreturn]] void Hang() {
  while (true) pause();
}

// NOLINTNEXTLINE(bugprone-random-generator-seed): Start() seeds the generator.
class Walk final : public Session {
 public:
  ~Walk() override {
    if (thread_ != std::thread::id() && thread_ != std::this_thread::get_id()) abort();
  }

  std::vector<ActionSpace> ActionSpaces() const override {
    return {MakeActionSpace("text", MakeText()), MakeActionSpace("turn", MakeDiscrete(3, -1)),
            MakeActionSpace("push", MakeBox({2}, 0, 1))};
  }

  std::vector<ObservationSpace> ObservationSpaces() const override {
    return {Int64Observation("place"),
            MakeObservationSpace("int32", MakeBox({2}, -9, 9, Dtype::kInt32)),
            MakeObservationSpace("float16", MakeBox({2, 3}, 0, 1, Dtype::kFloat16)),
            MakeObservationSpace("turn", MakeDiscrete(3, -1)),
            MakeObservationSpace("dials", MakeMultiDiscrete({2, 5})),
            MakeObservationSpace("switches", MakeMultiBinary(2))};
  }

  SessionTraits Traits() const override {
    return {.independent_steps = IsSet("INDEPENDENT"), .default_observation = "place"};
  }

  absl::Status Start(const SessionStart& start) override {
    thread_ = std::this_thread::get_id();
    generator_.seed(start.seed);
    if (start.options.contains("place")) place_ = start.options.at("place").int64_value();
    return absl::OkStatus();
  }

  EventMap StartInfo() const override { return {{"began", Int64Event(place_)}}; }

  absl::StatusOr<ActionResult> Apply(const Event& action) override {
    if (thread_ != std::this_thread::get_id())
      return absl::InternalError("this call is on another thread");
    const std::string& name = action.string_value();
    Note(name);
    if (name == "crash") abort();
    if (name == "hang") Hang();
    for (int fd = 0; name == "close" && fd < 1024; ++fd) close(fd);
    if (name == "fork" && fork() == 0) return ActionResult{};
    if (name == "child" && fork() == 0) Hang();
    const auto stride = static_cast<int64_t>(generator_() % 1000);
    place_ += stride;
    return ActionResult{.end_of_session = name == "terminate",
                        .reward = static_cast<double>(stride),
                        .truncated = name == "truncate",
                        .info = {{"action", action}},
                        .replace_service = name == "replace"};
  }

  absl::StatusOr<Event> Observe(const ObservationSpace& space) override {
    return space.name() == "place" ? Int64Event(place_) : Int64VectorEvent({1, 0});
  }

 private:
  std::thread::id thread_;
  std::mt19937_64 generator_;
  int64_t place_ = 0;
};

}  // namespace
}  // namespace spotter

int main(int argc, char** argv) {
  spotter::Note("main");
  if (spotter::IsSet("THREAD")) std::thread(spotter::Hang).detach();
  return spotter::ServiceMain<spotter::Walk>(argc, argv,
                                             {.as_template = spotter::IsSet("TEMPLATE")});
}
