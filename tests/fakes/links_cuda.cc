// A program that links the driver directly, and so cannot start while that is hidden.

#include <cuda.h>

#include <cstdio>
#include <cstdlib>

int main() {
  std::fprintf(stderr, "cuInit returned %d\n", cuInit(0));
  std::abort();
}
