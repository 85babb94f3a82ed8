// Reads a local TFRecord file piece after piece, for as long as it is sound.
#pragma once

#include "records/frames.h"
#include "storage/local_file.h"

namespace feedline {

// Whoever meets this reads the records again in a way that says what is wrong.
struct Unsound : std::exception {};

// Records whose checksums are right.
struct VerifiedRecords {
  Buffer data;
  std::vector<int64_t> starts, stops;
  int64_t end = 0;  // In the file.
  LocalFile::Read status;

  Records records() const {
    return {{data.data(), data.data() + data.size()}, starts.data(), stops.data(), starts.size()};
  }
};

class FrameReader {
 public:
  // For the bytes from `start` to `stop`.
  FrameReader(std::string path, int64_t start, int64_t stop, size_t max_record_size)
      : file_(std::move(path)), offset_(start), stop_(stop), max_record_size_(max_record_size) {}

  // Up to `most` records that start within `byte_limit`; none at the end. They are expected to
  // take `size` bytes. Throws `Unsound`, and from then on always.
  VerifiedRecords next(size_t most, size_t byte_limit, size_t size);

 private:
  LocalFile file_;
  int64_t offset_;
  const int64_t stop_;
  const size_t max_record_size_;
  bool is_sound_ = true;
};

}  // namespace feedline
