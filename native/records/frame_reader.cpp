#include "records/frame_reader.h"

namespace feedline {
namespace {

constexpr size_t kStep = kCachedBytes, kProbe = 32 << 10;

Bytes bytes_of(const Buffer& data) { return {data.data(), data.data() + data.size()}; }

}  // namespace

ByteRange FrameReader::next(PieceRule rule) {
  if (left_.start == left_.end) return left_;
  Buffer none;
  append(left_.start, 0, none);  // Opens the file, before several threads read it.
  const std::optional<int64_t> likely = rule.is_last ? left_.end : likely_end(rule);
  const int64_t end = likely ? *likely : walked_end(rule);
  return {std::exchange(left_.start, end), end};
}

size_t FrameReader::pass_over(PieceRule rule) {
  const size_t most = rule.most;
  left_.start = walked_end(rule);
  return most - rule.most;
}

LocalFile::Read FrameReader::append(int64_t offset, size_t size, Buffer& data) {
  const LocalFile::Read done = file_.read(offset, data.room(size), size);
  if (done.error || done.count != size) throw Unsound();
  data.advance(size);
  return done;
}

// The first sound head of a frame from the limit on, unless `most` may well come first.
std::optional<int64_t> FrameReader::likely_end(PieceRule rule) {
  const size_t left = left_.end - left_.start, limit = std::min(rule.byte_limit, left);
  Buffer data;
  append(left_.start, std::min(kProbe / 4, left), data);
  const size_t count = scan_frames(bytes_of(data), SIZE_MAX, SIZE_MAX).count();
  if (double(count) * limit / data.size() > rule.most / 2.0) return std::nullopt;

  data.resize(0);
  append(left_.start + limit, std::min(kProbe, left - limit), data);
  for (size_t at = 0; at + kFrameHead <= data.size(); ++at) {
    const uint8_t* const head = data.data() + at;
    if (load<uint64_t>(head) < left && is_sound_head(head)) return left_.start + limit + at;
  }
  return limit + data.size() == left ? std::optional(left_.end) : std::nullopt;
}

// Goes from head to head, and takes the records off `rule.most`.
int64_t FrameReader::walked_end(PieceRule& rule) {
  const size_t left = left_.end - left_.start;
  size_t passed = 0, step = kStep;
  for (Buffer data; rule.most && passed < std::min(rule.byte_limit, left); data.resize(0)) {
    append(left_.start + passed, std::min(step, left - passed), data);
    const FrameScan scan = scan_frames(bytes_of(data), rule.most, rule.byte_limit - passed);
    const bool has_head = data.size() >= kFrameHead && !scan.damaged_head;
    if (!scan.count() && !(has_head && scan.next_length < left - passed)) throw Unsound();
    if (scan.next_length > max_record_size_) throw Unsound();
    passed += scan.count() ? scan.size() : kFrameHead + scan.next_length + kFrameTail;
    rule.most -= std::max<size_t>(scan.count(), 1);
    step = scan.next_length > kProbe ? kFrameHead : kStep;  // Long records are jumped over.
  }
  if (passed > left) throw Unsound();
  return left_.start + passed;
}

LocalFile::Read FrameReader::read(ByteRange piece, PieceRule rule,
                                  const std::function<void(const Records&)>& visit) {
  const size_t size = piece.end - piece.start;
  Buffer data;
  data.room(std::min(2 * kStep, size));
  LocalFile::Read signs;
  for (size_t passed = 0; passed < size;) {
    const size_t held = passed + data.size();
    if (!rule.most || passed >= rule.byte_limit || held == size) throw Unsound();
    signs = append(piece.start + held, std::min(kStep, size - held), data);
    const FrameScan scan = scan_frames(bytes_of(data), rule.most, rule.byte_limit - passed);
    // The decoder is fastest on fours, so a few may wait for the next step.
    const bool is_all = passed + data.size() == size;
    const size_t count = is_all || scan.count() < 4 ? scan.count() : scan.count() / 4 * 4;
    const int64_t* const bounds = scan.offsets.data<int64_t>();
    const Records frames(bytes_of(data), bounds, bounds + 1, count);
    if (scan.damaged_head || scan.next_length > max_record_size_ ||
        !damaged_frames(frames).empty()) {
      throw Unsound();
    }
    if (!count) continue;
    const Records records = frames.within(kFrameHead, kFrameTail);
    for (size_t i = 0; i < count; ++i) {
      if (records[i].size() > max_record_size_) throw Unsound();
    }
    visit(records);
    std::memmove(data.data(), data.data() + bounds[count], data.size() - bounds[count]);
    data.resize(data.size() - bounds[count]);
    passed += bounds[count], rule.most -= count;
  }
  if (rule.most && size < rule.byte_limit && piece.end != left_.end) throw Unsound();
  return signs;
}

}  // namespace feedline
