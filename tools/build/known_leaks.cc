// --config=asan links this into every program. On some machines, Clang's OpenMP runtime leaks a
// block of its own.

// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier)
extern "C" const char* __lsan_default_suppressions() { return "leak:libomp.so"; }
