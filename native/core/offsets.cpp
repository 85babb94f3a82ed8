#include "core/offsets.h"

#include <numeric>

namespace feedline {

void OffsetWriter::add_singles(int64_t count) {
  if (count && !is_one_each()) {
    int64_t* const ends = room(count);
    std::iota(ends, ends + count, ends[-1] + 1);
  }
  lists_ += count;
}

void OffsetWriter::write_out() {
  const size_t most = std::max<size_t>(expected_, lists_) + 1;
  int64_t* const ends = ends_.room<int64_t>(most * sizeof(int64_t));
  std::iota(ends, ends + lists_ + 1, 0);
}

Column OffsetWriter::finish(Column values, Shared<uint8_t> valid) && {
  if (!is_one_each()) {
    return lists_column(lists_, shared<int64_t>(std::move(ends_)), std::move(values), valid);
  }
  Column lists = even_lists_column(lists_, 1, std::move(values));
  return lists.set_validity(std::move(valid)), lists;
}

}  // namespace feedline
