// Snappy's raw format. Input and output need `Buffer::kSlack` more bytes.
#pragma once

#include "records/wire.h"

namespace feedline {

// Throws `Malformed` unless it gives just `size` bytes.
void unsnappy(Bytes stored, uint8_t* out, size_t size);

// Where the `size` bytes start in `stored`, if they are one literal. Else 0.
size_t only_literal(Bytes stored, size_t size);

}  // namespace feedline
