#include "records/feature_column.h"

#include "core/arrow_export.h"

namespace feedline {

FeatureColumn::FeatureColumn(Kind kind, Depth depth, size_t rows)
    : kind(kind), depth(depth), step_offsets(rows), row_offsets(rows) {
  if (kind == Kind::kInt64) width = 8;
  if (kind == Kind::kFloat) width = 4;
  validity.room(rows / 8 + 8);
  if (width && depth == Depth::kScalar) {
    scalar_values.resize(rows * width);
    scalars = scalar_values.data();
    return;
  }
  values.room(rows * 8);
  if (kind == Kind::kBytes) byte_offsets.room(8 * (rows + 1)), byte_offsets.push<int64_t>(0);
}

void FeatureColumn::truncate_values(int64_t count) {
  if (kind != Kind::kBytes) return values.resize(count * width);
  byte_offsets.resize(8 * (count + 1));
  values.resize(byte_offsets.data<int64_t>()[count]);
}

void FeatureColumn::truncate_rows(size_t row) {
  present &= (uint64_t{1} << row % kStretch) - 1;
  if (scalars) return;
  if (depth == Depth::kScalar) return truncate_values(kind == Kind::kBytes ? row : 0);
  row_offsets.truncate(row);
  int64_t kept = row_offsets.values_in(row);
  if (depth == Depth::kSteps) {
    while (!null_steps.empty() && null_steps.back() >= kept) null_steps.pop_back();
    step_offsets.truncate(kept);
    kept = step_offsets.values_in(kept);
  }
  truncate_values(kept);
}

void FeatureColumn::export_to(ArrowArray* array, int64_t rows) && {
  int64_t length = rows, nulls = rows;
  for (size_t i = 0; i < validity.size() / 8; ++i) {
    nulls -= __builtin_popcountll(validity.data<uint64_t>()[i]);
  }
  // Each list level takes the current length and validity, and leaves those of its elements.
  auto descend = [&](OffsetWriter& offsets, int64_t elements) {
    start_array(
        array, length, nulls, 1,
        {nulls ? shared<uint8_t>(std::move(validity)) : nullptr, std::move(offsets).finish()});
    array = array->children[0];
    length = elements;
    nulls = 0;
  };
  if (depth == Depth::kSteps) {
    descend(row_offsets, step_count());
    validity = Buffer(length / 8 + 1);
    std::memset(validity.data(), 0xFF, validity.size());
    for (int64_t step : null_steps) validity.data()[step / 8] &= ~(1 << step % 8);
    nulls = null_steps.size();
    if (kind != Kind::kNone) descend(step_offsets, value_count());
  } else if (depth == Depth::kList) {
    descend(row_offsets, value_count());
  }

  if (kind == Kind::kBytes) {
    start_array(array, length, nulls, 0, std::move(validity), std::move(byte_offsets),
                std::move(values));
  } else if (kind == Kind::kNone) {
    start_array(array, length, length, 0, Buffer());
    array->n_buffers = 0;
  } else {
    start_array(array, length, nulls, 0, std::move(validity),
                std::move(scalars ? scalar_values : values));
  }
}

void export_batch(std::vector<FeatureColumn> columns, int64_t rows, ArrowArray* batch) {
  start_array(batch, rows, 0, columns.size(), Buffer());
  for (size_t i = 0; i < columns.size(); ++i) {
    std::move(columns[i]).export_to(batch->children[i], rows);
  }
}

}  // namespace feedline
