// A user's C++ program, which promises_test.py drives. host.py is the same program in Python.
//
// Usage: host DEVICE RECOVERY OBSERVATION BENCHMARK (ID | /PROGRAM ARGUMENT...)
// Each line of input is a request: "variables", "make", "step ACTION" or "close". Each line of
// output is the reply, in JSON.

#include <spotter/spotter.h>
#include <unistd.h>

#include <iostream>
#include <string>
#include <vector>

#include <google/protobuf/json/json.h>

namespace {

std::string Json(const google::protobuf::Message& message) {
  google::protobuf::json::PrintOptions options;
  options.preserve_proto_field_names = true;
  std::string text;
  google::protobuf::json::MessageToJsonString(message, &text, options).IgnoreError();
  return text;
}

std::string Error(const absl::Status& status) {
  return R"({"error": )" + Json(spotter::GetServiceError(status)) + "}";
}

std::string Variables() {
  std::string all;
  for (char** variable = environ; *variable; ++variable) all += std::string(*variable) + "\n";
  return R"({"hash": )" + std::to_string(std::hash<std::string>()(all)) + "}";
}

absl::StatusOr<spotter::Environment> Make(const std::vector<std::string>& args) {
  const spotter::ServiceOptions options{
      .device = args[0] == "cuda" ? spotter::Device::kCuda : spotter::Device::kAuto,
      .recovery = {.enabled = args[1] == "on"}};
  spotter::EpisodeOptions episodes{.observation_space = args[2]};
  if (!args[3].empty()) episodes.benchmark = spotter::BenchmarkFromSource(args[3], {}).value();
  if (!args[4].starts_with('/')) return spotter::Make(args[4], options, episodes);
  const spotter::EnvironmentSpec spec{.program = {.command = {args.begin() + 4, args.end()}},
                                      .rewards = {{.name = args[2], .observation = args[2]}}};
  return spotter::Make(spec, options, episodes);
}

std::string Reset(spotter::Environment& env) {
  if (const auto first = env.Reset(); !first.ok()) return Error(first.status());
  return R"({"pid": )" + std::to_string(env.pid()) + R"(, "placement": )" + Json(env.placement()) +
         "}";
}

std::string Step(spotter::Environment& env, const std::string& action) {
  const absl::StatusOr<spotter::StepResult> step = env.Step(action);
  if (!step.ok()) return Error(step.status());
  const bool verified = step->recovery == spotter::Recovery::kVerified;
  return R"({"observation": )" + Json(step->observation) + R"(, "reward": )" +
         std::to_string(step->reward) + R"(, "done": )" + (step->done ? "true" : "false") +
         R"(, "verified": )" + (verified ? "true" : "false") + "}";
}

}  // namespace

int main(int argc, char** argv) {
  absl::StatusOr<spotter::Environment> env;
  for (std::string request; std::getline(std::cin, request); std::cout << "\n" << std::flush) {
    if (request == "variables") {
      std::cout << Variables();
    } else if (request == "make") {
      env = Make({argv + 1, argv + argc});
      std::cout << (env.ok() ? Reset(*env) : Error(env.status()));
    } else if (request == "close") {
      const absl::Status closed = env->Close();
      std::cout << (closed.ok() ? "{}" : Error(closed));
    } else {
      std::cout << Step(*env, request.substr(request.find(' ') + 1));
    }
  }
}
