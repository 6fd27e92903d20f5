#pragma once

#include <cstdint>

namespace spotter::bench {

// Measures a plain OpenMP loop, in billions of additions a second. Like loop_tool, it returns the
// fastest of 3 to 15 samples.
double PlainLoopGigaflops(int64_t elements);

}  // namespace spotter::bench
