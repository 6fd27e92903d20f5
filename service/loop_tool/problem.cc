#include "service/loop_tool/problem.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace spotter::loop_tool {

absl::StatusOr<Problem> ParseProblem(std::string_view uri) {
  std::string_view rest = absl::StripPrefix(uri.substr(0, uri.find_first_of("?#")), "benchmark://");
  Problem problem{.cuda = absl::ConsumePrefix(&rest, "loop_tool-cuda-v0/")};
  // default-v0 is what a client sends that knows nothing of this service.
  const bool known = problem.cuda || absl::ConsumePrefix(&rest, "loop_tool-cpu-v0/") ||
                     absl::ConsumePrefix(&rest, "default-v0/");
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
