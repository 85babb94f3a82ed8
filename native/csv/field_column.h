// The fields of one place in all rows, on their way to being a column.
#pragma once

#include <functional>

#include "csv/delimited.h"

namespace feedline::csv {

enum FieldState : uint8_t { kNullField, kValidField, kMisfitField };

class FieldColumn {
 public:
  FieldColumn(const WantedField& wanted, int64_t rows);

  // Calls `misfit` with each row that doesn't fit.
  Column finish(const std::function<void(int64_t)>& misfit) &&;

  const WantedField wanted;
  Buffer states;  // A `FieldState` for each row.
  Buffer values;  // int64: the integers, or offsets into `text`.
  Buffer text;

 private:
  Column integers();
  Column texts();

  int64_t rows_;
};

}  // namespace feedline::csv
