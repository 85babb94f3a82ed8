// CRC-32C, masked as TFRecord stores it.
#pragma once

#include <array>

#include "records.h"

namespace feedline {

uint32_t masked_crc(Bytes bytes);

// The instruction has a latency of three cycles, so three records take the time of one.
std::array<uint32_t, 3> masked_crcs(Bytes a, Bytes b, Bytes c);

}  // namespace feedline
