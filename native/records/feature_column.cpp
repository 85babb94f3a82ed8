#include "records/feature_column.h"

#include "core/taking.h"

namespace feedline {

FeatureColumn::FeatureColumn(Kind kind, Depth depth, size_t rows)
    : kind(kind), depth(depth), step_offsets(rows), row_offsets(rows) {
  if (kind == Kind::kInt64) width = 8;
  if (kind == Kind::kFloat) width = 4;
  validity.room(rows / 8 + 8);
  if (width && depth == Depth::kScalar) {
    reserve_rows(rows);
    return;
  }
  values.room(rows * 8);
  if (kind == Kind::kBytes) byte_offsets.room(8 * (rows + 1)), byte_offsets.push<int64_t>(0);
}

void FeatureColumn::reserve_rows(size_t rows) {
  if (!width || depth != Depth::kScalar) return;
  scalar_values.resize(rows * width);
  scalars = scalar_values.data();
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

Column FeatureColumn::finish(int64_t rows) && {
  const uint64_t* const words = validity.data<uint64_t>();
  uint64_t absent = ~words[rows / kStretch] & ((uint64_t{1} << rows % kStretch) - 1);
  for (size_t i = 0; i < rows / kStretch; ++i) absent |= ~words[i];
  const Shared<uint8_t> valid = absent ? unpacked(words, 0, rows) : nullptr;
  if (depth == Depth::kScalar) return std::move(*this).finish_values(rows, valid);

  const bool has_steps = depth == Depth::kSteps;
  if (kind == Kind::kNone || !has_steps) {
    const int64_t count = has_steps ? step_count() : value_count();
    return std::move(row_offsets).finish(std::move(*this).finish_values(count, {}), valid);
  }
  std::shared_ptr<uint8_t> valid_steps;
  if (!null_steps.empty()) {
    std::fill_n((valid_steps = allocate<uint8_t>(step_count())).get(), step_count(), 1);
    for (int64_t step : null_steps) valid_steps.get()[step] = 0;
  }
  Column all = std::move(*this).finish_values(value_count(), {});
  return std::move(row_offsets).finish(std::move(step_offsets).finish(all, valid_steps), valid);
}

Column FeatureColumn::finish_values(int64_t count, Shared<uint8_t> valid) && {
  if (kind == Kind::kNone)
    return take(numbers_column(0, allocate<int64_t>(0)), std::vector<int64_t>(count, -1).data(),
                count);
  Buffer& held = scalars ? scalar_values : values;
  if (kind == Kind::kFloat) return numbers_column(count, shared<float>(std::move(held)), valid);
  if (kind == Kind::kInt64) return numbers_column(count, shared<int64_t>(std::move(held)), valid);
  const Shared<int64_t> starts = shared<int64_t>(std::move(byte_offsets));
  return texts_column(count, shared<char>(std::move(held)), starts, {starts, starts.get() + 1},
                      valid);
}

ArrowType arrow_type(Kind kind, Depth depth) {
  ArrowType type = kind == Kind::kBytes   ? ArrowType(Storage::kText, 8)
                   : kind == Kind::kFloat ? ArrowType(Storage::kFloat32, 4)
                                          : ArrowType(Storage::kInt64, 8);
  type.is_null = kind == Kind::kNone;
  for (int levels = std::min(int(depth), type.is_null ? 1 : 2); levels--;) {
    ArrowType lists(Storage::kList, 8);
    lists.children.push_back(std::move(type));
    type = std::move(lists);
  }
  return type;
}

}  // namespace feedline
