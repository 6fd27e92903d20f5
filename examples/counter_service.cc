// A whole service: reach 100 from 1, by adding one and doubling.

#include <cstdlib>

#include "service/runtime/session.h"

class Counter : public spotter::Session {
 public:
  std::vector<spotter::ActionSpace> ActionSpaces() const override {
    return {spotter::NamedActions("default", {"add", "double"})};
  }

  std::vector<spotter::ObservationSpace> ObservationSpaces() const override {
    return {spotter::Int64Observation("distance")};
  }

  absl::Status Start(const spotter::SessionStart&) override { return absl::OkStatus(); }

  absl::StatusOr<spotter::ActionResult> Apply(const spotter::Event& action) override {
    value_ += action.int64_value() == 0 ? 1 : value_;
    return spotter::ActionResult{.end_of_session = value_ >= 100};
  }

  absl::StatusOr<spotter::Event> Observe(const spotter::ObservationSpace&) override {
    return spotter::Int64Event(std::abs(100 - value_));
  }

  // Optional. With it, every recovery from a crash can be verified.
  std::optional<std::string> StateDigest() const override { return std::to_string(value_); }

 private:
  int64_t value_ = 1;
};

int main(int argc, char** argv) { return spotter::ServiceMain<Counter>(argc, argv); }
