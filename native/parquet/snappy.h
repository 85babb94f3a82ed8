// Snappy's raw format. Input and output need `Buffer::kSlack` more bytes.
#pragma once

#include "records/wire.h"

namespace feedline {

// Throws `Malformed` unless it gives just `size` bytes.
void unsnappy(Bytes stored, uint8_t* out, size_t size);

// Where nothing has been compressed, `size` bytes come as a literal for each 64 KiB. This joins
// them in place, and returns where they start. Otherwise it changes nothing, and returns 0.
size_t join_literals(uint8_t* stored, size_t stored_size, size_t size);

}  // namespace feedline
