#pragma once

#include <stdexcept>

namespace kernel {

// The kernel cannot be exact for this model. The text is a reason for the user.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Python finds and names the record.
struct InvalidUtf8 : std::runtime_error {
  InvalidUtf8() : std::runtime_error("invalid UTF-8") {}
};

}  // namespace kernel
