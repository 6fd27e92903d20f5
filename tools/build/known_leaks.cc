// --config=asan links this into every program. Clang's OpenMP runtime loses one block at exit.

// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier)
extern "C" const char* __lsan_default_suppressions() { return "leak:libomp.so"; }
