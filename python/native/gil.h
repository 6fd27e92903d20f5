#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

#include <utility>

namespace spotter::python {

// Lets other threads run Python until it is destroyed.
class ReleasedGil {
 public:
  ReleasedGil() { Release(); }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    if (thread_) Acquire();
  }

  void Release() { thread_ = PyEval_SaveThread(); }

  void Acquire() {
    try {
      PyEval_RestoreThread(std::exchange(thread_, nullptr));
    } catch (const abi::__forced_unwind&) {
      // An interpreter that is exiting ends its daemon threads here. Unwinding would run Python's
      // destructors without the GIL, so the thread waits for the exit, as in Python 3.14.
      while (true) pause();
    }
  }

 private:
  PyThreadState* thread_ = nullptr;
};

}  // namespace spotter::python
