// Usage: tune SOURCE OUTPUT
// Tunes GCC's flags for a program that needs zlib, and prints the sizes before and after.

#include <spotter/spotter.h>
#include <spotter/tasks.h>

#include <iostream>

int main(int /*argc*/, char** argv) {
  const absl::StatusOr<spotter::TuneResult> result =
      spotter::Tune(*spotter::FindEnvironment("gcc-v0"), {.steps = 2, .seed = 1, .output = argv[2]},
                    {}, {.benchmark = *spotter::BenchmarkFromSource(argv[1], {"-lz"})});
  if (!result.ok()) {
    std::cerr << spotter::Render(spotter::GetServiceError(result.status()));
    return 1;
  }
  std::cout << result->baseline << ' ' << result->best << '\n';
}
