#include "csv/field_column.h"

#include "core/utf8.h"

namespace feedline::csv {

FieldColumn::FieldColumn(const WantedField& wanted, int64_t rows)
    : wanted(wanted), states(rows), values(8 * (rows + 1)), rows_(rows) {
  values.data<int64_t>()[0] = 0;
}

Column FieldColumn::integers() {
  if (wanted.storage == Storage::kInt64) {
    return numbers_column(rows_, shared<int64_t>(std::move(values)));
  }
  return with_type<int32_t, int16_t, int8_t, uint32_t, uint16_t, uint8_t>(
      wanted.storage, [&, rows = rows_, wide = values.data<int64_t>()](auto zero) {
        const auto narrow = allocate<decltype(zero)>(rows);
        auto* const out = narrow.get();
        int64_t lost = 0;
        for (int64_t row = 0; row < rows; ++row) lost |= wide[row] ^ (out[row] = wide[row]);
        for (int64_t row = 0; lost && row < rows; ++row) {
          if (out[row] != wide[row]) states.data()[row] = kMisfitField;
        }
        return numbers_column(rows, narrow);
      });
}

Column FieldColumn::texts() {
  const bool is_checked = wanted.is_utf8 && !is_ascii({text.data<char>(), text.size()});
  const Shared<int64_t> starts = shared<int64_t>(std::move(values));
  Column column =
      texts_column(rows_, shared<char>(std::move(text)), starts, {starts, starts.get() + 1});
  for (int64_t row = 0; is_checked && row < rows_; ++row) {
    if (!is_utf8(column.texts()[row])) states.data()[row] = kMisfitField;
  }
  return column;
}

Column FieldColumn::finish(const std::function<void(int64_t)>& misfit) && {
  Column column = wanted.kind >= FieldKind::kInteger ? integers() : texts();
  uint8_t *at = states.data(), *const end = at + rows_;
  while ((at = static_cast<uint8_t*>(std::memchr(at, kMisfitField, end - at)))) {
    misfit(at - states.data());
    *at = kNullField;
  }
  column.set_validity(shared<uint8_t>(std::move(states)));
  return column;
}

}  // namespace feedline::csv
