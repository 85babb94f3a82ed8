#include "core/arrow_export.h"

#include <algorithm>
#include <array>

#include "core/arrow_type.h"
#include "core/cpu.h"
#include "core/taking.h"

namespace feedline {
namespace {

struct Owned {
  std::array<Shared<void>, 3> buffers;
  std::array<const void*, 3> addresses{};
  std::vector<ArrowArray> children;
  std::vector<ArrowArray*> child_addresses;
};

// A bit for each byte of 0 or 1.
Shared<void> packed(const uint8_t* flags, int64_t count) {
  if (!flags) return {};
  auto bits = allocate<uint8_t>(count / 8 + 1);
  uint8_t* out = bits.get();
  for (int64_t i = 0; i < count / 8; ++i) {
    out[i] = load<uint64_t>(flags + 8 * i) * 0x0102040810204080 >> 56;
  }
  out[count / 8] = 0;
  for (int64_t i = count & ~7; i < count; ++i) out[count / 8] |= flags[i] << i % 8;
  return bits;
}

Shared<void> offsets_of(const Column& lists, int64_t width) {
  if (width == 8 && lists.data) return lists.data;
  const Splits splits = lists.splits();
  auto write = [&](auto offsets) -> Shared<void> {
    for (int64_t i = 0; i <= lists.size; ++i) offsets.get()[i] = splits[i];
    return offsets;
  };
  if (width == 8) return write(allocate<int64_t>(lists.size + 1));
  if (splits[lists.size] > INT32_MAX) throw std::length_error("too many values for 32-bit offsets");
  return write(allocate<int32_t>(lists.size + 1));
}

// With texts that follow each other, and with `length` bytes under a null.
Column in_order(const Column& column, const ArrowType& type) {
  const int64_t* starts = column.values<int64_t>();
  if (type.width && column.stops.get() == starts + 1 &&
      (type.width == 8 || starts[column.size] <= INT32_MAX)) {
    return column;
  }
  TextWriter writer;
  const std::string placeholder(type.length, 0);
  for (int64_t i = 0; i < column.size; ++i) {
    const std::string_view text = column.validity()[i] ? column.texts()[i] : placeholder;
    if (!type.width && text.size() != placeholder.size()) throw std::invalid_argument("wrong size");
    writer.add(text);
  }
  return std::move(writer).finish();
}

// Arrow wants values under the nulls of fixed-size lists too.
Column even_values(const Column& lists, int64_t length) {
  if (!lists.valid) return lists.child();
  std::vector<int64_t> picks;
  for (int64_t row = 0, next = 0; row < lists.size; ++row) {
    for (int64_t i = 0; i < length; ++i) picks.push_back(lists.valid.get()[row] ? next++ : -1);
    if (next != lists.splits()[row + 1]) throw std::invalid_argument("a list has the wrong length");
  }
  return take(lists.child(), picks.data(), picks.size());
}

}  // namespace

std::shared_ptr<ArrowArray> owned_array(ArrowArray* given) {
  if (given && !given->release) throw std::invalid_argument("the Arrow array has been released");
  struct Releasing : ArrowArray {
    ~Releasing() {
      if (release) release(this);
    }
  };
  const std::shared_ptr<ArrowArray> owned = std::make_shared<Releasing>();
  if (given) *owned = *given, given->release = nullptr;
  return owned;
}

void start_array(ArrowArray* array, int64_t length, int64_t nulls, size_t children,
                 std::initializer_list<Shared<void>> buffers) {
  auto* owned = new Owned;
  std::copy(buffers.begin(), buffers.end(), owned->buffers.begin());
  for (size_t i = 0; i < buffers.size(); ++i) owned->addresses[i] = owned->buffers[i].get();
  owned->children.resize(children);
  for (ArrowArray& child : owned->children) owned->child_addresses.push_back(&child);

  *array = {};
  array->length = length;
  array->null_count = nulls;
  array->n_buffers = buffers.size();
  array->buffers = owned->addresses.data();
  array->n_children = children;
  array->children = owned->child_addresses.data();
  array->private_data = owned;
  array->release = [](ArrowArray* released) {
    auto* held = static_cast<Owned*>(released->private_data);
    for (ArrowArray& child : held->children) {
      if (child.release) child.release(&child);
    }
    delete held;
    released->release = nullptr;
  };
}

void export_column(const ArrowType& type, const Column& given, ArrowArray* out) {
  if (type.is_null) return start_array(out, given.size, given.size, 0, {});
  if (type.is_dictionary) throw std::invalid_argument("a program gives no dictionaries");
  const Column column = unpicked(given);
  const int64_t size = column.expect(type.storage).size;
  const uint8_t* flags = column.valid.get();
  const int64_t nulls = flags ? std::count(flags, flags + size, 0) : 0;
  const Shared<void> valid = packed(flags, size);
  auto start = [&](std::initializer_list<Shared<void>> buffers) {
    start_array(out, size, nulls, type.children.size(), buffers);
  };
  switch (type.storage) {
    case Storage::kBool:
      return start({valid, packed(column.values<uint8_t>(), size)});
    case Storage::kText: {
      const Column texts = in_order(column, type);
      if (!type.width) return start({valid, texts.bytes});
      return start({valid, offsets_of(texts, type.width), texts.bytes});
    }
    case Storage::kList: {
      const Column values = type.width ? column.child() : even_values(column, type.length);
      if (!type.width && values.size != size * type.length) {
        throw std::invalid_argument("a list has the wrong length");
      }
      type.width ? start({valid, offsets_of(column, type.width)}) : start({valid});
      return export_column(type.children[0], values, out->children[0]);
    }
    case Storage::kStruct:
      start({valid});
      for (size_t i = 0; i < type.children.size(); ++i) {
        export_column(type.children[i], column.children.at(i), out->children[i]);
      }
      return;
    default:
      if (column.width != type.width) throw std::invalid_argument("values have the wrong width");
      return start({valid, column.data});
  }
}

ArrowBatch::ArrowBatch(ArrowArray* array) : rows(array->length), offset_(array->offset) {
  const auto whole = owned_array(array);
  for (int64_t i = 0; i < whole->n_children; ++i)
    arrays_.push_back(owned_array(whole->children[i]));
}

ArrowBatch::ArrowBatch(int64_t rows, const std::vector<ArrowType>& types,
                       const std::vector<Column>& given)
    : rows(rows) {
  for (size_t i = 0; i < given.size(); ++i) {
    const auto array = owned_array();
    export_column(types.at(i), repeated(given[i], rows), array.get());
    arrays_.push_back(array);
  }
}

Column ArrowBatch::column(size_t index, const ArrowType& type) const {
  if (!types_) return import_column(type, arrays_.at(index), offset_, rows);
  const Column& column = unexported_.at(index);
  return Indirect(column).column.expect(type.storage), column;
}

std::shared_ptr<ArrowBatch> ArrowBatch::taken(const std::vector<int64_t>& picks) const {
  const auto is_row = [&](int64_t pick) { return 0 <= pick && pick < rows; };
  if (!types_ || !std::all_of(picks.begin(), picks.end(), is_row)) {
    throw std::invalid_argument("these rows can't be taken");
  }
  const std::vector<RowRun> runs = runs_in(picks);
  std::vector<Column> columns;
  for (const Column& column : unexported_) columns.push_back(take_runs(column, picks, runs));
  return std::make_shared<ArrowBatch>(picks.size(), types_, std::move(columns));
}

void ArrowBatch::share(ArrowArray* out) const {
  if (types_) return ArrowBatch(rows, *types_, unexported_).share(out);
  start_array(out, rows, 0, arrays_.size(), {nullptr});
  out->offset = offset_;
  for (size_t i = 0; i < arrays_.size(); ++i) {
    ArrowArray& child = *out->children[i] = *arrays_[i];
    child.private_data = new Shared<ArrowArray>(arrays_[i]);
    child.release = [](ArrowArray* released) {
      delete static_cast<Shared<ArrowArray>*>(released->private_data);
      released->release = nullptr;
    };
  }
}

}  // namespace feedline
