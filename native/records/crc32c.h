// CRC-32C, masked as TFRecord stores it.
#pragma once

#include <vector>

#include "records/records.h"

namespace feedline {

uint32_t masked_crc(Bytes bytes);

// The same for each input, and faster than one by one.
std::vector<uint32_t> masked_crcs(const std::vector<Bytes>& inputs);

}  // namespace feedline
