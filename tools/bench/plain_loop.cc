#include "tools/bench/plain_loop.h"

#include <omp.h>

#include <algorithm>
#include <vector>

namespace spotter::bench {
namespace {

[[gnu::noinline]] void Add(const float* a, const float* b, float* c, int64_t count) {
#pragma omp parallel for
  for (int64_t i = 0; i < count; ++i) c[i] = a[i] + b[i];
}

}  // namespace

double PlainLoopGigaflops(int64_t elements) {
  const std::vector<float> a(elements, 1);
  const std::vector<float> b(elements, 2);
  std::vector<float> c(elements);
  Add(a.data(), b.data(), c.data(), elements);
  double fastest = 0;
  double spent = 0;
  for (int sample = 0; sample < 3 || (sample < 15 && spent < 3e-3); ++sample) {
    const double start = omp_get_wtime();
    Add(a.data(), b.data(), c.data(), elements);
    const double seconds = omp_get_wtime() - start;
    fastest = std::max(fastest, static_cast<double>(elements) / seconds / 1e9);
    spent += seconds;
  }
  // Stop OpenMP's idle threads, which would spin while loop_tool is measured.
  omp_pause_resource_all(omp_pause_soft);
  return fastest;
}

}  // namespace spotter::bench
