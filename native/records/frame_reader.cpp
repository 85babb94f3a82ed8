#include "records/frame_reader.h"

namespace feedline {

VerifiedRecords FrameReader::next(size_t most, size_t byte_limit, size_t size) {
  // Frames are found and verified a step at a time, while that is in a near cache.
  constexpr size_t kStep = 192 << 10, kBeyond = 16 << 10;
  if (!std::exchange(is_sound_, false)) throw Unsound();
  VerifiedRecords found;
  Buffer& data = found.data;
  const size_t left = stop_ - offset_;
  size = std::min(size, left);
  data.room(left ? size + kStep : 0);
  size_t whole = 0;
  while (found.starts.size() < most && whole < std::min(byte_limit, left)) {
    const size_t held = data.size();
    const size_t wanted = held < size ? size - held + kBeyond : std::max(kBeyond, held - size);
    const size_t step = std::min({kStep, wanted, left - held});
    if (!step) throw Unsound();
    found.status = file_.read(offset_ + held, data.room(step), step);
    if (found.status.count != step) throw Unsound();
    data.advance(step);

    const Bytes fresh{data.data() + whole, data.data() + data.size()};
    const FrameScan scan = scan_frames(fresh, most - found.starts.size(), byte_limit - whole);
    const int64_t* bounds = scan.offsets.data<int64_t>();
    const size_t count = scan.offsets.size() / sizeof(int64_t) - 1;
    if (scan.damaged_head || scan.next_length > max_record_size_ ||
        !damaged_frames({fresh, bounds, bounds + 1, count}).empty()) {
      throw Unsound();
    }
    for (size_t i = 0; i < count; ++i) {
      found.starts.push_back(whole + bounds[i] + kFrameHead);
      found.stops.push_back(whole + bounds[i + 1] - kFrameTail);
      if (size_t(found.stops.back() - found.starts.back()) > max_record_size_) throw Unsound();
    }
    whole += bounds[count];
  }
  found.end = offset_ += whole;
  is_sound_ = true;
  return found;
}

}  // namespace feedline
