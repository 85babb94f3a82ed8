// Parts of a file that are on their way from storage. Each is freed once it has been used up.
#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "core/column.h"
#include "storage/byte_source.h"

namespace feedline {

class Segments : public ByteSource {
 public:
  struct Segment {
    int64_t start, stop;
    int64_t unused;  // Its bytes that are yet to be read or passed over.
    Shared<uint8_t> bytes;
  };
  // Waits for the segment of that number, and is called once for each.
  using Take = std::function<Shared<uint8_t>(size_t)>;
  // Gets a range that no segment has, or has any longer.
  using Request = std::function<Shared<uint8_t>(int64_t start, int64_t stop)>;

  // The segments are in order and apart.
  Segments(std::vector<Segment> segments, Take take, Request request)
      : segments_(std::move(segments)), take_(std::move(take)), request_(std::move(request)) {}

  void read(int64_t offset, uint8_t* out, size_t size) override;
  void pass_over(int64_t offset, size_t size) override { read(offset, nullptr, size); }

 private:
  std::vector<Segment> segments_;
  Take take_;
  Request request_;
  std::mutex mutex_;
};

}  // namespace feedline
