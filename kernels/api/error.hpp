// The program's exceptions. The type decides the exit code; the text names the cause and the place.
#pragma once

#include <stdexcept>

namespace assay {

constexpr int kExitPassed = 0;
constexpr int kExitFailedCheck = 1;
constexpr int kExitInputError = 2;
constexpr int kExitRunError = 3;
constexpr int kExitInterrupted = 75;

/// A bad option or input, found before any work: exit code 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A failure of a device, the network or a disk: exit code 3.
class RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An allocation that the device refused.
class OutOfMemory : public RunError {
 public:
  using RunError::RunError;
};

}  // namespace assay
