// Reads a local TFRecord file piece after piece, for as long as it is sound. A piece passes through
// one small buffer, so that its bytes are verified and decoded while they are in a near cache.
#pragma once

#include <functional>
#include <optional>

#include "records/frames.h"
#include "storage/local_file.h"

namespace feedline {

// A piece has the records that start within `byte_limit`, up to `most` of them.
struct PieceRule {
  size_t most, byte_limit;
  bool is_last;  // Whether it is known to take all that is left.
};

struct ByteRange {
  int64_t start = 0, end = 0;
};

class FrameReader {
 public:
  FrameReader(std::string path, ByteRange range, size_t max_record_size)
      : file_(std::move(path)), left_(range), max_record_size_(max_record_size) {}

  // Where the next piece lies, which is nowhere after the last. This mostly reads little, and so
  // can be wrong: a record may hold what looks like a frame. Throws `Unsound`.
  ByteRange next(PieceRule rule);

  // Goes past the next piece without a guess, and returns its number of records. Throws `Unsound`.
  size_t pass_over(PieceRule rule);

  // Calls `visit` with the piece's verified records, some at a time. Throws `Unsound` unless they
  // are just those that the rule gives. Any thread may call it. Returns the file's size, times
  // and inode as of the last read, by which the caller sees whether it changed.
  LocalFile::Read read(ByteRange piece, PieceRule rule,
                       const std::function<void(const Records&)>& visit);

 private:
  LocalFile::Read append(int64_t offset, size_t size, Buffer& data);
  std::optional<int64_t> likely_end(PieceRule rule);
  int64_t walked_end(PieceRule& rule);

  LocalFile file_;
  ByteRange left_;
  const size_t max_record_size_;
};

}  // namespace feedline
