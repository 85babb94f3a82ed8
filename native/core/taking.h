// Moving the rows of columns of any type.
#pragma once

#include "core/column.h"

namespace feedline {

// Copies of the rows at `picks`. A negative pick gives a null.
Column take(const Column& column, const int64_t* picks, int64_t count);

struct RowRun {
  int64_t first, count;
};

// The runs of consecutive rows among some picks.
std::vector<RowRun> runs_in(const std::vector<int64_t>& picks);

// As `take`, but quicker where those runs are long. No pick is negative.
Column take_runs(const Column& column, const std::vector<int64_t>& picks,
                 const std::vector<RowRun>& runs);

// The rows at `picks`, of which none is negative. They are copied only on need, unless that
// leaves less to work on.
Column picked(Column column, Shared<int64_t> picks, int64_t count);

// The same for the words of a dictionary, where a pick of -1 gives a null. It may change `picks`.
Column looked_up(Column words, std::shared_ptr<int64_t> picks, int64_t count);

// With its picks carried out. Those of its children stay.
Column unpicked(Column column);

// Lists that are not picked themselves, though their values may be.
Column opened(const Column& lists);
// A column of `count` rows as it is, and one of a single row repeated.
Column repeated(Column column, int64_t count);

// Null also where `kept` is 0.
Column blanked(const Column& column, const Shared<uint8_t>& kept);

Column concatenated(const Column& first, const Column& second);

// Builds lists from positions among some values.
class ListPicker {
 public:
  explicit ListPicker(int64_t rows) : splits_(allocate<int64_t>(rows + 1)) { *splits_ = 0; }
  void add(int64_t position) { picks_.push(position); }
  void add_range(int64_t first, int64_t count) {
    int64_t* out = picks_.room<int64_t>(count * sizeof(int64_t));
    for (int64_t i = 0; i < count; ++i) out[i] = first + i;
    picks_.advance(count * sizeof(int64_t));
  }
  void finish_row() { splits_.get()[++rows_] = picks_.size() / sizeof(int64_t); }
  // Lists of the positions themselves, or of the values there.
  Column positions(Shared<uint8_t> valid = {}) &&;
  Column finish(const Column& values, Shared<uint8_t> valid = {}) &&;

 private:
  std::shared_ptr<int64_t> splits_;
  Buffer picks_;
  int64_t rows_ = 0;
};

// Reads a column that may be picked, or one row that stands for all, without copying it.
struct Indirect {
  explicit Indirect(const Column& given)
      : column(given.storage == Storage::kPicked ? given.child() : given),
        picks(given.storage == Storage::kPicked ? given.values<int64_t>() : nullptr),
        step(given.size != 1) {}
  int64_t operator[](int64_t row) const { return picks ? picks[row * step] : row * step; }

  const Column& column;
  const int64_t* picks;
  int64_t step;
};

}  // namespace feedline
