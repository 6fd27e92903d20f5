#pragma once

#include <cstdint>

namespace spotter::bench {

// Billions of additions a second, of the loop that anyone would write. It is the fastest of as many
// samples as loop_tool takes.
double PlainLoopGigaflops(int64_t elements);

}  // namespace spotter::bench
