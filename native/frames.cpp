#include "frames.h"

#include <algorithm>

#include "cpu.h"
#include "crc32c.h"

namespace feedline {

FrameScan scan_frames(Bytes data, size_t most, size_t byte_limit) {
  FrameScan scan;
  size_t offset = 0;
  scan.offsets.push<int64_t>(0);
  for (; most && offset < byte_limit && data.size() - offset >= kFrameHead; --most) {
    const uint8_t* head = data.begin + offset;
    if (masked_crc({head, head + 8}) != load<uint32_t>(head + 8)) {
      scan.damaged_head = true;
      break;
    }
    uint64_t length = load<uint64_t>(head);
    size_t left = data.size() - offset - kFrameHead;
    if (left < kFrameTail || length > left - kFrameTail) {
      scan.next_length = length;
      break;
    }
    offset += kFrameHead + length + kFrameTail;
    scan.offsets.push<int64_t>(offset);
  }
  return scan;
}

std::vector<int64_t> damaged_frames(const Records& frames) {
  auto payload = [&](size_t i) -> Bytes {
    Bytes frame = frames[std::min(i, frames.size() - 1)];
    if (frame.size() < kFrameHead + kFrameTail) throw std::invalid_argument("not a whole frame");
    return {frame.begin + kFrameHead, frame.end - kFrameTail};
  };
  std::vector<int64_t> damaged;
  for (size_t i = 0; i < frames.size(); i += 3) {
    for (size_t k = 6; k < 9; ++k) frames.prefetch(i + k);
    auto crcs = masked_crcs(payload(i), payload(i + 1), payload(i + 2));
    for (size_t k = 0; k < 3 && i + k < frames.size(); ++k) {
      if (crcs[k] != load<uint32_t>(frames[i + k].end - kFrameTail)) damaged.push_back(i + k);
    }
  }
  return damaged;
}

Buffer frame_records(const Records& records) {
  Buffer out;
  for (size_t i = 0; i < records.size(); ++i) {
    Bytes record = records[i];
    out.push<uint64_t>(record.size());
    const uint8_t* end = out.data() + out.size();
    out.push(masked_crc({end - 8, end}));
    if (record.size()) out.append(record.begin, record.size());
    out.push(masked_crc(record));
  }
  return out;
}

}  // namespace feedline
