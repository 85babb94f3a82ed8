#include "features/encoding.h"

#include <algorithm>
#include <numeric>

#include "core/arrow_export.h"

namespace feedline {

Rows::Rows(const ArrowSchema& batch_type, const ArrowArray& batch, int64_t column) {
  if (column < 0 || column >= batch.n_children) throw std::invalid_argument("no such column");
  const ArrowSchema& type = *batch_type.children[column];
  const ArrowArray* array = batch.children[column];
  values_ = rows_ = {array, type.format[0], array->offset + batch.offset, batch.length};
  if (type.dictionary) throw std::invalid_argument("dictionaries must be decoded");
  if (!is_list()) return;

  static constexpr int64_t kNoRows = 0;
  const std::string_view format = type.format;
  if ((format != "+l" && format != "+L") || type.children[0]->dictionary) {
    throw std::invalid_argument("expected an ordinary list");
  }
  if (size() == 0) {
    wide_ = &kNoRows;
  } else if (format == "+L") {
    wide_ = rows_.data<int64_t>();
  } else {
    narrow_ = rows_.data<int32_t>();
  }
  const ArrowArray* child = array->children[0];
  const int64_t first = wide_ ? wide_[0] : narrow_[0];
  values_ = {child, type.children[0]->format[0], child->offset + first, begin(size())};
}

bool Rows::one_each() const {
  if (has_nulls() || values_.length != size()) return false;
  auto even = [&](const auto* offsets) {
    int64_t uneven = 0;
    for (int64_t row = 0; row < size(); ++row) uneven |= offsets[row + 1] - offsets[row] - 1;
    return !uneven;
  };
  return wide_ ? even(wide_) : !narrow_ || even(narrow_);
}

void Rows::write_splits(int64_t* splits) const {
  const int64_t count = size() + 1;
  auto from_zero = [&](const auto* offsets) {
    const int64_t first = offsets[0];
    for (int64_t i = 0; i < count; ++i) splits[i] = offsets[i] - first;
  };
  wide_     ? from_zero(wide_)
  : narrow_ ? from_zero(narrow_)
            : std::iota(splits, splits + count, int64_t{0});
}

Encoded::Encoded(Shape shape, int64_t rows, size_t width) : shape(shape), rows(rows), width(width) {
  values.room(0);
  if (shape) return;
  offsets.resize((rows + 1) * sizeof(int64_t));
  offsets.data<int64_t>()[0] = 0;
}

void Encoded::set_null(int64_t row) {
  if (!nulls++) {
    validity.resize(rows / 8 + 1);
    std::memset(validity.data(), 0xFF, validity.size());
  }
  validity.data()[row / 8] &= ~(1 << row % 8);
}

Encoded Encoded::repeated(int64_t times) const {
  Encoded copies(shape, times, width);
  const size_t size = values.size(), total = size * times;
  copies.values.resize(total);
  uint8_t* out = copies.values.data();
  std::memcpy(out, values.data(), std::min(size, total));
  for (size_t done = size; done < total; done *= 2) {
    std::memcpy(out + done, out, std::min(done, total - done));
  }
  const int64_t length = size / width;
  int64_t* splits = copies.offsets.data<int64_t>();
  for (int64_t row = 0; splits && row <= times; ++row) splits[row] = row * length;
  for (int64_t row = 0; nulls && row < times; ++row) copies.set_null(row);
  return copies;
}

void Encoded::export_to(ArrowArray* array) && {
  if (shape == 0) return start_array(array, rows, nulls, 0, std::move(validity), std::move(values));
  if (shape) {
    start_array(array, rows, nulls, 1, std::move(validity));
  } else {
    start_array(array, rows, nulls, 1, std::move(validity), std::move(offsets));
  }
  const int64_t count = values.size() / width;
  start_array(array->children[0], count, 0, 0, Buffer(), std::move(values));
}

}  // namespace feedline
