// The one form of a column in a program. Copying one shares its memory, which never changes.
#pragma once

#include <memory>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/buffer.h"

namespace feedline {

// Times are their integers. `kFixed` is for values that are only moved, such as decimals.
enum class Storage {
  kBool,  // A byte each.
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat32,
  kFloat64,
  kFixed,
  kText,
  kList,    // Maps too. A null list is empty, and the child holds nothing else than the lists do.
  kStruct,  // What a field holds under a null is arbitrary.
  kPicked,  // Rows of the child, not yet copied: a dictionary, or a row that is repeated.
};

template <class T>
using Shared = std::shared_ptr<const T>;

template <class T>
std::shared_ptr<T> shared(Buffer buffer) {
  if (!buffer.data()) buffer.room(0);
  T* const data = buffer.data<T>();
  return {std::move(buffer).share(), data};
}

// Uninitialised.
template <class T>
std::shared_ptr<T> allocate(int64_t count) {
  return shared<T>(Buffer(count * sizeof(T)));
}

// Where each list starts. Without `at`, all are `stride` long.
struct Splits {
  const int64_t* at = nullptr;
  int64_t stride = 1;
  int64_t operator[](int64_t index) const { return at ? at[index] : index * stride; }
  int64_t length(int64_t index) const { return at ? at[index + 1] - at[index] : stride; }
};

struct Texts {
  const char* bytes;
  const int64_t *starts, *stops;
  std::string_view operator[](int64_t i) const {
    return {bytes + starts[i], size_t(stops[i] - starts[i])};
  }
};

struct Validity {
  const uint8_t* flags;
  bool operator[](int64_t i) const { return !flags || flags[i]; }
};

struct Column;

// Shared, so that a copy of a column costs the same however deep it is.
class Children {
 public:
  Children() = default;
  Children(Column only);
  Children(std::vector<Column> fields);

  size_t size() const { return size_; }
  const Column* begin() const { return first_.get(); }
  const Column* end() const;
  const Column& at(size_t index) const;
  bool is_shared() const { return first_.use_count() > 1; }

 private:
  Shared<Column> first_;
  size_t size_ = 0;
};

struct Column {
  Storage storage = Storage::kInt64;
  int64_t size = 0;
  int64_t width = 0;  // The bytes of a value, or the length of all lists if there are no splits.
  Shared<uint8_t> valid;  // 0 or 1 for each row. Present only if there is a null.
  Shared<void> data;      // Values; or int64 splits, picks, or starts of texts.
  Shared<int64_t> stops;  // Texts may overlap and lie in any order, so cutting them copies nothing.
  Shared<char> bytes;     // Of texts, or what values that are views of texts point into.
  Children children;

  template <class T>
  const T* values() const {
    return static_cast<const T*>(data.get());
  }
  Validity validity() const { return {valid.get()}; }
  Splits splits() const { return {values<int64_t>(), width}; }
  Texts texts() const { return {bytes.get(), values<int64_t>(), stops.get()}; }
  const Column& child() const { return children.at(0); }
  bool is_one_each() const { return !data && width == 1; }

  // The list that holds an element of the child.
  int64_t owner_of(int64_t element) const;
  // Takes flags that may all be 1.
  void set_validity(Shared<uint8_t> flags);
  // Throws unless it has that storage, which a sound program ensures.
  const Column& expect(Storage expected) const;
};

inline const Column* Children::end() const { return begin() + size_; }

inline const Column& Children::at(size_t index) const {
  if (index >= size_) throw std::invalid_argument("an operation got the wrong type of column");
  return begin()[index];
}

template <class T>
constexpr Storage storage_of() {
  constexpr int size = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
  if (std::is_same_v<T, bool>) return Storage::kBool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Storage::kFloat32 : Storage::kFloat64;
  return Storage(int(std::is_signed_v<T> ? Storage::kInt8 : Storage::kUInt8) + size);
}

template <class T>
Column numbers_column(int64_t size, std::shared_ptr<T> values, Shared<uint8_t> valid = {}) {
  return {storage_of<T>(), size, sizeof(T), std::move(valid), std::move(values), {}, {}, {}};
}
Column texts_column(int64_t size, Shared<char> bytes, Shared<int64_t> starts, Shared<int64_t> stops,
                    Shared<uint8_t> valid = {});
// Notices lists that all hold one value, for which many operations have nothing to do.
Column lists_column(int64_t size, Shared<int64_t> splits, Column child, Shared<uint8_t> valid = {});
Column even_lists_column(int64_t size, int64_t length, Column child);
Column struct_column(int64_t size, std::vector<Column> fields, Shared<uint8_t> valid = {});
// The same lists, of as many other values.
Column holding(Column lists, Column values);

// 64-bit integers as their decimal text.
Column printed(const Column& integers);
// Valid where both are.
Shared<uint8_t> both_valid(const Shared<uint8_t>& one, const Shared<uint8_t>& other, int64_t size);

// Writes texts one after another.
class TextWriter {
 public:
  TextWriter() { offsets_.push<int64_t>(0); }
  void append(std::string_view part) { bytes_.append_short(part.data(), part.size()); }
  void finish_text() { offsets_.push<int64_t>(bytes_.size()); }
  void add(std::string_view text) { append(text), finish_text(); }
  Column finish(Shared<uint8_t> valid = {}) &&;

 private:
  Buffer offsets_, bytes_;
};

// Calls `body` with a zero of the one of `Types` that has this storage.
template <class Type, class... Types, class Body>
auto with_type(Storage storage, Body body) {
  if (storage == storage_of<Type>()) return body(Type{});
  if constexpr (sizeof...(Types) > 0) {
    return with_type<Types...>(storage, body);
  } else {
    throw std::invalid_argument("an operation got a column of the wrong type");
  }
}

template <class Body>
auto with_any_number(Storage storage, Body body) {
  return with_type<int64_t, float, double, int32_t, bool, uint64_t, int8_t, int16_t, uint8_t,
                   uint16_t, uint32_t>(storage, body);
}

template <size_t N>
using Fixed = std::integral_constant<size_t, N>;

// Calls `body` with a width that is a constant where it can be, so that copies become moves.
template <class Body>
void with_width(size_t width, Body body) {
  if (width == 8) return body(Fixed<8>{});
  if (width == 4) return body(Fixed<4>{});
  if (width == 1) return body(Fixed<1>{});
  body(width);
}

}  // namespace feedline
