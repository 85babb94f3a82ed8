// The cells of some consecutive records, which are then decoded a column at a time. Each loop thus
// knows its kind of values, and keeps its column's state in registers.
#pragma once

#include "records/feature_values.h"
#include "records/locator.h"

namespace feedline {

template <bool kPext>
class Tile {
 public:
  Tile(const std::vector<FeatureColumn>& columns, size_t most_rows)
      : stride_(columns.size() + 1), cells_(most_rows * stride_ * sizeof(Cell)) {
    for (const FeatureColumn& column : columns) empty_row_.push_back(absent_cell(column));
  }

  Cell* emptied_row(size_t number) {
    Cell* const row = cells_.data<Cell>() + number * stride_;
    std::copy(empty_row_.begin(), empty_row_.end(), row);
    return row;
  }

  // Adds `rows` rows to each column, from its row `first` on and within one stretch. Returns how
  // many cells were not absent. Throws `Malformed` or a `Fault`.
  size_t add_to(std::vector<FeatureColumn>& columns, size_t first, size_t rows) {
    first_ = first, rows_ = rows, filled_ = 0;
    const Cell* cells = cells_.data<Cell>();
    for (FeatureColumn& column : columns) {
      if (column.scalars) {
        column.width == 4 ? add_numbers<uint32_t>(column, cells)
                          : add_numbers<uint64_t>(column, cells);
      } else if (column.kind == Kind::kBytes && column.depth == Depth::kScalar) {
        add_texts(column, cells);
      } else if (column.kind == Kind::kBytes && column.depth == Depth::kList) {
        add_text_lists(column, cells);
      } else if (column.kind == Kind::kInt64 && column.depth == Depth::kList) {
        add_integer_lists(column, cells);
      } else if (column.kind == Kind::kFloat && column.depth == Depth::kList) {
        add_float_lists(column, cells);
      } else {
        add_any(column, cells, 0);
      }
      ++cells;
    }
    return filled_;
  }

 private:
  // Stands for a feature that a record lacks. But for its missing tag it reads as a zero or an
  // empty list, so that loops need no branch for it.
  static Cell absent_cell(const FeatureColumn& column) {
    static constexpr uint64_t kCells[13] = {0,
                                            run_head(Kind::kBytes, 0),
                                            run_head(Kind::kFloat, 0),
                                            run_head(Kind::kInt64, 0),
                                            run_head(Kind::kInt64, 1),
                                            run_head(Kind::kFloat, 4)};
    const size_t number = column.scalars ? 3 + (column.kind == Kind::kFloat)
                                         : std::max<size_t>(size_t(column.kind), 1) - 1;
    return reinterpret_cast<Cell>(kCells + 1 + number);
  }
  static uint64_t is_filled(Cell cell) { return *cell >> 4; }

  static Bytes value_in(Cell cell) {
    const uint8_t* at = cell + 1;
    uint64_t size = *at & 0x7F;
    for (int shift = 7; *at++ & 0x80; shift += 7) size |= uint64_t(*at & 0x7F) << shift;
    return {at, at + size};
  }

  // Whether the cell is one run of that kind and nothing else.
  [[gnu::always_inline]] static bool is_one_run(Cell cell, Kind kind, Bytes& run) {
    run = {cell + kRunHead, cell + kRunHead + cell[kRunHead - 1]};
    if (is_short_run(cell, kind)) return true;
    run = value_in(cell);
    for (const uint32_t tag : {tag_of(uint32_t(kind)), tag_of(1)}) {
      Message message(run);
      if (!message.more() || message.tag() != tag) return false;
      run = message.delimited();
      if (message.more()) return false;
    }
    return true;
  }

  // Takes the flags of the first rows, of which the first is the lowest bit.
  void mark_present(FeatureColumn& column, uint64_t flags) {
    column.present |= flags << first_ % FeatureColumn::kStretch;
    filled_ += count_bits<kPext>(flags);
  }

  [[gnu::noinline]] void add_cell(FeatureColumn& column, Cell cell, size_t row) {
    auto each_value = [&](auto visit) { visit(value_in(cell)); };
    const uint64_t present = FeatureValues<kPext>::set_row(column, row, each_value);
    column.present |= present << row % FeatureColumn::kStretch;
    ++filled_;
  }

  // For the rows from `start` on.
  void add_any(FeatureColumn& column, const Cell* cells, size_t start) {
    for (size_t i = start; i < rows_; ++i) {
      if (is_filled(cells[i * stride_])) add_cell(column, cells[i * stride_], first_ + i);
      column.finish_row(first_ + i);
    }
  }

  template <class Word>
  bool read_quickly(const Cell* cells, Word* values, uint64_t& present) const {
    if constexpr (kPext) return read_short_numbers(cells, stride_, rows_, values, present);
    return false;
  }

  template <class Word>
  void add_numbers(FeatureColumn& column, const Cell* cells) {
    Word* const values = reinterpret_cast<Word*>(column.scalars) + first_;
    const size_t stride = stride_;
    prefetch(reinterpret_cast<const uint8_t*>(values + rows_), rows_ * sizeof(Word));
    uint64_t present = 0, nulls = 0;
    if (read_quickly(cells, values, present)) return mark_present(column, present);
    const Cell* cell = cells + rows_ * stride;
    for (Word* out = values + rows_; out-- != values;) {
      const Cell field = *(cell -= stride);
      present = 2 * present + is_filled(field);
      Word value;
      if (__builtin_expect(!read_number<kPext>(field, value), false)) {
        if (field[1]) {
          column.zero_scalars(first_, rows_);
          return add_any(column, cells, 0);
        }
        value = 0, --present, ++nulls;  // A Feature without values.
      }
      *out = value;
    }
    filled_ += nulls;
    mark_present(column, present);
  }

  // Lists that each hold one number, as single ids that are read as lists do. Declines otherwise.
  template <class Word>
  bool add_single_numbers(FeatureColumn& column, const Cell* cells) {
    const size_t rows = rows_, stride = stride_;
    if (!column.row_offsets.is_one_each()) return false;  // It may well have more of the others.
    Word* const values = column.values.room<Word>(rows * sizeof(Word));
    prefetch(reinterpret_cast<const uint8_t*>(values + rows), rows * sizeof(Word));
    uint64_t present;
    for (size_t i = read_quickly(cells, values, present) ? rows : 0; i < rows; ++i) {
      if (!read_number<kPext>(cells[i * stride], values[i])) return false;
    }
    column.row_offsets.add_singles(rows);
    column.values.advance(rows * sizeof(Word));
    mark_present(column, ~uint64_t{0} >> (64 - rows));
    return true;
  }

  // Copies the rows' runs to the end of `joined` for as long as they are `is_whole`, and writes to
  // `ends` where each ends. Returns their number. Most have at most `kUsual` bytes.
  template <size_t kUsual, class IsWhole>
  size_t join_runs(FeatureColumn& column, const Cell* cells, Buffer& joined, int64_t* ends,
                   IsWhole is_whole) {
    // Two loops, since the loads that follow a store wait until its address is known.
    const uint8_t* starts[FeatureColumn::kStretch];
    const size_t most = rows_, stride = stride_, held = joined.size();
    const Kind kind = column.kind;
    uint64_t present = 0;
    size_t rows = 0, size = held;
    for (Bytes run; rows < most; ++rows) {
      const Cell cell = cells[rows * stride];
      if (!is_one_run(cell, kind, run) || !is_whole(run)) break;
      starts[rows] = run.begin;
      ends[rows] = size += run.size();
      present = present >> 1 | is_filled(cell) << 63;
    }
    uint8_t* const base = joined.room(size - held) - held;
    for (size_t i = 0, at = held; i < rows; at = ends[i++]) {
      std::memcpy(base + at, starts[i], kUsual);
      if (ends[i] - at > kUsual) std::memcpy(base + at, starts[i], ends[i] - at);
    }
    joined.advance(size - held);
    if (rows) mark_present(column, present >> (64 - rows));
    return rows;
  }

  // Copies texts that all have one size, as ids often do. Declines otherwise.
  bool add_even_texts(FeatureColumn& column, const Cell* cells, int64_t* ends) {
    const size_t rows = rows_, stride = stride_, size = cells[0][kRunHead - 1];
    const uint64_t head = run_head(Kind::kBytes, size) | tag_of(2);
    if (size > 48) return false;
    uint8_t* const out = column.values.room(rows * size);
    prefetch(out + rows * size, rows * size);
    prefetch(reinterpret_cast<const uint8_t*>(ends + rows), rows * sizeof(int64_t));
    for (size_t i = 0, end = column.values.size(); i < rows; ++i) {
      const Cell cell = cells[i * stride];
      if ((load<uint64_t>(cell) ^ head) << 16) return false;
      std::memcpy(out + i * size, cell + kRunHead, 16);
      if (size > 16) std::memcpy(out + i * size + 16, cell + kRunHead + 16, 32);
      ends[i] = end += size;
    }
    column.values.advance(rows * size);
    mark_present(column, ~uint64_t{0} >> (64 - rows));
    return true;
  }

  void add_texts(FeatureColumn& column, const Cell* cells) {
    int64_t* const ends = column.byte_offsets.room<int64_t>(8 * rows_);
    const size_t rows =
        add_even_texts(column, cells, ends)
            ? rows_
            : join_runs<16>(column, cells, column.values, ends, [](Bytes) { return true; });
    column.byte_offsets.advance(8 * rows);
    if (rows < rows_) add_any(column, cells, rows);
  }

  void add_text_lists(FeatureColumn& column, const Cell* cells) {
    if (add_even_texts(column, cells, column.byte_offsets.room<int64_t>(8 * rows_))) {
      column.byte_offsets.advance(8 * rows_);
      return column.row_offsets.add_singles(rows_);
    }
    uint64_t present = 0;
    for (size_t i = 0; i < rows_; ++i) {
      const Cell cell = cells[i * stride_];
      if (!is_short_run(cell, Kind::kBytes)) {
        add_cell(column, cell, first_ + i);
      } else if (is_filled(cell)) {
        column.append_bytes({cell + kRunHead, cell + 2 + cell[1]});
        present |= uint64_t{1} << i;
      }
      column.row_offsets.add(column.value_count());
    }
    mark_present(column, present);
  }

  void add_float_lists(FeatureColumn& column, const Cell* cells) {
    if (add_single_numbers<uint32_t>(column, cells)) return;
    int64_t* const ends = column.row_offsets.room(rows_);
    auto is_whole = [](Bytes run) { return run.size() % 4 == 0; };
    const size_t rows = join_runs<48>(column, cells, column.values, ends, is_whole);
    for (size_t i = 0; i < rows; ++i) ends[i] /= 4;
    column.row_offsets.advance(rows);
    if (rows < rows_) add_any(column, cells, rows);
  }

  // The varints of all rows are decoded in one go, since the end of each loop is mispredicted.
  void add_integer_lists(FeatureColumn& column, const Cell* cells) {
    if (add_single_numbers<uint64_t>(column, cells)) return;
    varints_.resize(0);
    int64_t* const ends = column.row_offsets.room(rows_);
    auto is_whole = [](Bytes run) { return run.end[-1] < 0x80; };
    const size_t rows = join_runs<48>(column, cells, varints_, ends, is_whole);
    const uint8_t* const joined = varints_.data();
    std::memset(varints_.room(0), 0, Buffer::kSlack);
    blocks_.resize(varints_.size() / 64 + 1);
    int64_t count = column.value_count();
    for (size_t i = 0; i < blocks_.size(); ++i) {
      blocks_[i] = {count, varint_ends(joined + 64 * i, 64)};
      count += count_bits<kPext>(blocks_[i].ends);
    }
    for (size_t i = 0; i < rows; ++i) {
      const Block& block = blocks_[size_t(ends[i]) / 64];
      const uint64_t below = (uint64_t{1} << size_t(ends[i]) % 64) - 1;
      ends[i] = block.values_before + count_bits<kPext>(block.ends & below);
    }
    column.row_offsets.advance(rows);
    append_varints<kPext>({joined, joined + varints_.size()}, column.values);
    if (rows < rows_) add_any(column, cells, rows);
  }

  // 64 bytes of `varints_`.
  struct Block {
    int64_t values_before;
    uint64_t ends;
  };

  const size_t stride_;
  std::vector<Cell> empty_row_;
  Buffer cells_, varints_;
  std::vector<Block> blocks_;
  size_t first_ = 0, rows_ = 0, filled_ = 0;
};

}  // namespace feedline
