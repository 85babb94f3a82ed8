#include "parquet/pages.h"

#include <algorithm>

#include "parquet/codecs.h"
#include "parquet/snappy.h"
#include "parquet/thrift.h"

namespace feedline {
namespace {

// Long statistics make a header longer.
constexpr int64_t kUsualHeader = 256, kLongestHeader = 16 << 20;
constexpr int64_t kUsualDictionary = 1 << 20;
// A larger one would leave the caches before its last pages are decoded.
constexpr int64_t kSmallChunk = 256 << 10;

Slice copy_with_room(Bytes bytes, int64_t size) {
  Buffer copy(size);
  std::copy(bytes.begin, bytes.end, copy.data());
  return Slice(std::move(copy));
}

PageHeader parsed_header(Thrift& thrift) {
  PageHeader page;
  int64_t described = -1;
  const auto of_first_version = [&](int id, int type) {
    int64_t* const places[] = {&page.entries, &page.encoding, &page.definition_encoding,
                               &page.repetition_encoding};
    return id >= 1 && id <= 4 && thrift.read(type, *places[id - 1]);
  };
  const auto of_second_version = [&](int id, int type) {
    int64_t* const places[] = {&page.encoding, &page.definition_size, &page.repetition_size};
    if (id == 7) page.is_compressed = type != Thrift::kFalse;
    return (id == 1 && thrift.read(type, page.entries)) ||
           (id >= 4 && id <= 6 && thrift.read(type, *places[id - 4]));
  };
  thrift.fields([&](int id, int type) {
    int64_t* const places[] = {&page.type, &page.inflated, &page.stored};
    if (id >= 1 && id <= 3) return thrift.read(type, *places[id - 1]);
    if (id == 4 && type == Thrift::kI32) return page.crc = uint32_t(thrift.integer()), true;
    if (type != Thrift::kStruct) return false;
    if (id == 5) return described = kDataPage, thrift.fields(of_first_version);
    // A dictionary's header starts as that of the first version does.
    if (id == 7) return described = kDictionaryPage, thrift.fields(of_first_version);
    return id == 8 && (described = kDataPageV2, thrift.fields(of_second_version));
  });
  // No checksum covers the type, and values that pass for a dictionary would shift the later rows.
  if (page.type != described) page.type = -1;
  return page;
}

}  // namespace

void PageReader::read_ahead(int64_t size) {
  const int64_t held = ahead_.size;
  if (held >= size) return;
  ahead_ = copy_with_room(ahead_.bytes(), size);
  source_.read(position_ + held, ahead_.data.get() + held, size - held);
}

void PageReader::read_if_small() {
  if (chunk_.stored <= kSmallChunk) read_ahead(stop() - position_);
}

PageHeader PageReader::next_header() {
  const int64_t most = std::min(stop() - position_, kLongestHeader);
  // A dictionary is always needed, and so comes in one read with its header and the next.
  const int64_t dictionary = position_ == chunk_.start ? chunk_.data_start - chunk_.start : 0;
  const int64_t first = kUsualHeader + (dictionary <= kUsualDictionary ? dictionary : 0);
  for (int64_t wanted = std::min(first, most);; wanted = std::min(8 * wanted, most)) {
    read_ahead(wanted);
    Thrift thrift(ahead_.bytes());
    PageHeader page;
    try {
      page = parsed_header(thrift);
    } catch (const Malformed&) {
      if (wanted == most) throw;
      continue;
    }
    move_to(position_ + (thrift.position() - ahead_.data.get()));
    const int64_t levels = page.definition_size + page.repetition_size;
    if (page.type < 0 || page.entries < 0 || page.entries > INT32_MAX ||
        page.stored > stop() - position_ ||
        page.inflated > std::min<int64_t>(chunk_.inflated, INT32_MAX) ||
        levels > std::min(page.stored, page.inflated)) {
      throw Malformed{};
    }
    return page;
  }
}

Page PageReader::read(const PageHeader& page) {
  // The next header comes in the same read.
  read_ahead(std::min(page.stored + kUsualHeader, stop() - position_));
  Slice stored = ahead_;
  stored.size = page.stored;
  move_to(position_ + page.stored);
  // Those few bytes must not keep the page in memory.
  if (ahead_.size <= kUsualHeader) ahead_ = copy_with_room(ahead_.bytes(), ahead_.size);
  return {page, std::move(stored)};
}

Page PageReader::inflated(Page stored) const {
  const PageHeader& page = stored.header;
  const Bytes bytes = stored.body.bytes();
  if (page.crc && *page.crc != crc32(bytes)) throw Malformed{};
  if (chunk_.codec == kUncompressed || !page.is_compressed) {
    if (page.stored != page.inflated) throw Malformed{};
    return stored;
  }
  const size_t levels = page.definition_size + page.repetition_size;
  // Packed indices and floats seldom compress.
  if (chunk_.codec == kSnappy && !levels) {
    if (const size_t start = join_literals(stored.body.data.get(), page.stored, page.inflated)) {
      stored.body.drop_front(start);
      stored.body.size = page.inflated;
      return stored;
    }
  }
  Buffer body(page.inflated);
  std::memcpy(body.data(), bytes.begin, levels);
  decompress(chunk_.codec, {bytes.begin + levels, bytes.end}, body.data() + levels,
             page.inflated - levels);
  return {page, Slice(std::move(body))};
}

void PageReader::move_to(int64_t offset) {
  if (offset < position_ || offset > stop()) throw Malformed{};
  const int64_t skipped = offset - position_, held = ahead_.size;
  if (skipped > held) source_.pass_over(position_ + held, skipped - held);
  ahead_.drop_front(std::min(skipped, held));
  position_ = offset;
}

std::optional<PageReader::Jump> PageReader::look_up(int64_t row, int64_t all_rows) const {
  if (!chunk_.index_start || !chunk_.index_size || chunk_.index_size > chunk_.stored + 64)
    return {};
  Buffer index(chunk_.index_size);
  source_.read(chunk_.index_start, index.data(), index.size());
  Thrift thrift({index.data(), index.data() + index.size()});
  struct Place {
    int64_t offset, row;
  };
  std::vector<Place> pages;
  const auto read_place = [&] {
    Place place{-1, -1};
    thrift.fields([&](int id, int type) {
      return (id == 1 && thrift.read(type, place.offset)) ||
             (id == 3 && thrift.read(type, place.row));
    });
    // Arrow may write a page without rows.
    if (pages.empty() ? place.row != 0
                      : place.row < pages.back().row || place.offset <= pages.back().offset) {
      throw Malformed{};
    }
    pages.push_back(place);
  };
  thrift.fields([&](int id, int type) { return id == 1 && thrift.each(type, read_place); });
  if (pages.empty()) throw Malformed{};
  const auto after = std::partition_point(pages.begin(), pages.end(),
                                          [&](const Place& page) { return page.row <= row; });
  const int64_t stop_row = after == pages.end() ? all_rows : after->row;
  if (!after[-1].row) return {};
  return Jump{pages.front().offset, after[-1].offset, after[-1].row, stop_row - after[-1].row};
}

}  // namespace feedline
