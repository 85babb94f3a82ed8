#include "records/frames.h"

#include "core/cpu.h"
#include "records/crc32c.h"

namespace feedline {

bool is_sound_head(const uint8_t* head) {
  return masked_crc({head, head + 8}) == load<uint32_t>(head + 8);
}

FrameScan scan_frames(Bytes data, size_t most, size_t byte_limit) {
  constexpr size_t kAhead = 4096;
  FrameScan scan;
  size_t offset = 0;
  scan.offsets.push<int64_t>(0);
  for (; most && offset < byte_limit && data.size() - offset >= kFrameHead; --most) {
    const uint8_t* head = data.begin + offset;
    if (!is_sound_head(head)) {
      scan.damaged_head = true;
      break;
    }
    uint64_t length = load<uint64_t>(head);
    size_t left = data.size() - offset - kFrameHead;
    if (left < kFrameTail || length > left - kFrameTail) {
      scan.next_length = length;
      break;
    }
    // Each head says where the next is, so one that is not in the cache would stall the loop.
    if (length < kAhead && left > 2 * kAhead) prefetch(head + kAhead, length + 64);
    offset += kFrameHead + length + kFrameTail;
    scan.offsets.push<int64_t>(offset);
  }
  return scan;
}

std::vector<int64_t> damaged_frames(const Records& frames) {
  std::vector<Bytes> payloads(frames.size());
  for (size_t i = 0; i < frames.size(); ++i) {
    const Bytes frame = frames[i];
    if (frame.size() < kFrameHead + kFrameTail) throw std::invalid_argument("not a whole frame");
    payloads[i] = {frame.begin + kFrameHead, frame.end - kFrameTail};
  }
  const std::vector<uint32_t> crcs = masked_crcs(payloads);
  std::vector<int64_t> damaged;
  for (size_t i = 0; i < frames.size(); ++i) {
    if (crcs[i] != load<uint32_t>(payloads[i].end)) damaged.push_back(i);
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
