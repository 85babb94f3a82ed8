// Where a reader gets a file's bytes from.
#pragma once

#include <cstddef>
#include <cstdint>

namespace feedline {

// Several threads may use one at once.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  // Gives all those bytes, or throws.
  virtual void read(int64_t offset, uint8_t* out, size_t size) = 0;
  // Says that these will not be asked for.
  virtual void pass_over(int64_t /*offset*/, size_t /*size*/) {}
};

}  // namespace feedline
