// The pages of a column chunk, one after another.
#pragma once

#include "core/column.h"
#include "parquet/footer.h"
#include "storage/byte_source.h"

namespace feedline {

struct PageHeader {
  int64_t type = -1, inflated = -1, stored = -1;
  std::optional<uint32_t> crc;
  int64_t entries = -1, encoding = -1;
  int64_t definition_encoding = -1, repetition_encoding = -1;  // In the first version.
  int64_t definition_size = 0, repetition_size = 0;            // In the second.
  bool is_compressed = true;
};

// A part of a buffer, which it keeps alive. It need not be aligned.
struct Slice {
  Slice() = default;
  explicit Slice(Buffer buffer) : size(buffer.size()), data(shared<uint8_t>(std::move(buffer))) {}

  Bytes bytes() const { return {data.get(), data.get() + size}; }
  void drop_front(int64_t count) { data = {data, data.get() + count}, size -= count; }

  int64_t size = 0;
  std::shared_ptr<uint8_t> data;
};

struct Page {
  PageHeader header;
  Slice body;
};

// It reads each byte once and in order, and throws `Malformed`.
class PageReader {
 public:
  PageReader(ByteSource& source, const Chunk& chunk)
      : source_(source), chunk_(chunk), position_(chunk.start) {}

  // For a caller that is about to go through all the pages. A small chunk then takes one read.
  void read_if_small();
  bool has_more() const { return position_ < stop(); }
  // Each header is followed by one of the two calls after it.
  PageHeader next_header();
  Page read(const PageHeader& header);
  void skip_body(const PageHeader& header) { move_to(position_ + header.stored); }
  // Verifies and inflates what `read` gave. Any thread may call it at any time.
  Page inflated(Page stored) const;

  // From the first page of data to a later one, with the rows before that and in it.
  struct Jump {
    int64_t from, to, passed_rows, rows;
  };
  // To the page that has that row, by the file's index of pages.
  std::optional<Jump> look_up(int64_t row, int64_t all_rows) const;
  int64_t position() const { return position_; }
  void move_to(int64_t offset);

 private:
  int64_t stop() const { return chunk_.start + chunk_.stored; }
  void read_ahead(int64_t size);

  ByteSource& source_;
  const Chunk& chunk_;
  int64_t position_;
  Slice ahead_;  // The bytes from there on that have been read.
};

}  // namespace feedline
