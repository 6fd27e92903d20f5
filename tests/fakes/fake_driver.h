// What the two halves of the fake libcuda.so.1 share. fake_cuda.cc describes the fake.

#pragma once

#include <cuda.h>

#include <string>

namespace spotter::test {

// The value of $FAKE_CUDA.
std::string DriverMode();

// Appends a line to $FAKE_CUDA_LOG.
void LogDriverEvent(const std::string& line);

// Checks that cuInit has succeeded in this very process, and that `device` is one of its ordinals.
CUresult CheckDevice(CUdevice device);

// The GPU of fake_gpus.h that a valid ordinal stands for.
int GpuOf(CUdevice device);

}  // namespace spotter::test
