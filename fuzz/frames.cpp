// TFRecord framing: any bytes scan safely, both CRCs agree, and framed records come back.
#include "records/frames.h"

#include "harness.h"
#include "records/crc32c.h"

void feedline::fuzz(Bytes input) {
  std::vector<int64_t> damaged[2];
  uint32_t crcs[2];
  for (bool portable : {false, true}) {
    portable_only = portable;
    FrameScan scan = scan_frames(input, SIZE_MAX, SIZE_MAX);
    damaged[portable] = damaged_frames(records_of(input, scan.offsets));
    crcs[portable] = masked_crc(input);
  }
  assert(damaged[0] == damaged[1] && crcs[0] == crcs[1]);

  const Parted parted(input);
  Exact framed(text(bytes_of(frame_records(parted.records()))));
  portable_only = false;
  FrameScan scan = scan_frames(framed.bytes(), SIZE_MAX, SIZE_MAX);
  const Records frames = records_of(framed.bytes(), scan.offsets);
  assert(frames.size() == parted.starts.size() && damaged_frames(frames).empty());

  // No flipped bit goes unseen.
  framed.held[crcs[0] % framed.held.size()] ^= 1 << crcs[0] % 7;
  FrameScan flipped = scan_frames(framed.bytes(), SIZE_MAX, SIZE_MAX);
  assert(flipped.damaged_head ||
         damaged_frames(records_of(framed.bytes(), flipped.offsets)).size() == 1);
}
