// TFRecord framing: length, its checksum, payload, its checksum.
#pragma once

#include <vector>

#include "records/records.h"

namespace feedline {

constexpr size_t kFrameHead = 12;
constexpr size_t kFrameTail = 4;

struct FrameScan {
  Buffer offsets;             // Where each whole frame starts, then where the last one ends.
  bool damaged_head = false;  // The frame after those has a wrong length checksum.
  uint64_t next_length = 0;   // The payload length of the frame after those, if its head is there.

  size_t count() const { return offsets.size() / sizeof(int64_t) - 1; }
  size_t size() const { return offsets.data<int64_t>()[count()]; }
};

// Whether a length is followed by its checksum.
bool is_sound_head(const uint8_t* head);

// Finds up to `most` whole frames that start before `byte_limit`, checking only their heads.
FrameScan scan_frames(Bytes data, size_t most, size_t byte_limit);

// The positions of the frames, each given with its head and tail, whose payload is damaged.
std::vector<int64_t> damaged_frames(const Records& frames);

Buffer frame_records(const Records& records);

}  // namespace feedline
