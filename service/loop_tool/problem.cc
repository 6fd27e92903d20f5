#include "service/loop_tool/problem.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace spotter::loop_tool {

absl::StatusOr<Problem> ParseProblem(std::string_view uri, bool on_cuda) {
  std::string_view rest = absl::StripPrefix(uri.substr(0, uri.find_first_of("?#")), "benchmark://");
  // A client that knows nothing about this service sends the default benchmark.
  const bool any_device = absl::ConsumePrefix(&rest, "default-v0/");
  Problem problem{.cuda = any_device ? on_cuda : absl::ConsumePrefix(&rest, "loop_tool-cuda-v0/")};
  const bool known = any_device || problem.cuda || absl::ConsumePrefix(&rest, "loop_tool-cpu-v0/");
  if (known && absl::SimpleAtoi(rest, &problem.elements) && problem.elements >= 1 &&
      problem.elements <= kMaxElements) {
    return problem;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("loop_tool's benchmarks are benchmark://loop_tool-cpu-v0/N and "
                   "benchmark://loop_tool-cuda-v0/N, "
                   "with N from 1 to ",
                   kMaxElements));
}

}  // namespace spotter::loop_tool
