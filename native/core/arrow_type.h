// An Arrow type, as far as reading and writing its buffers needs it.
#pragma once

#include <string>

#include "core/arrow_abi.h"
#include "core/column.h"

namespace feedline {

struct ArrowType {
  // Throws for a type that has no `Storage`, such as a union.
  explicit ArrowType(const ArrowSchema& schema);
  ArrowType(Storage storage, int64_t width) : storage(storage), width(width) {}

  Storage storage;       // For a dictionary, that of its indices.
  int64_t width = 0;     // Of a value or an offset, in bytes. 0 if `length` stands for offsets.
  int64_t length = 0;    // Of every list or text.
  bool is_null = false;  // Arrow's null type, which is read as int64.
  bool is_dictionary = false, is_nullable = true;
  std::vector<ArrowType> children;  // For a dictionary, the type of its values.
};

// Shares the array's buffers where it can. They must be valid for the type.
Column import_column(const ArrowType& type, const Shared<ArrowArray>& array, int64_t first,
                     int64_t count);

// The array shares the column's memory where it can.
void export_column(const ArrowType& type, const Column& column, ArrowArray* out);

// Takes an array over, or without one makes an empty place for one.
std::shared_ptr<ArrowArray> owned_array(ArrowArray* given = nullptr);

// A byte for each bit.
Shared<uint8_t> unpacked(const void* bits, int64_t first, int64_t count);

// The columns of a record batch, each of which is released as soon as nothing uses it.
class ArrowBatch {
 public:
  // Takes the array over.
  explicit ArrowBatch(ArrowArray* array);
  // Exports the columns at once.
  ArrowBatch(int64_t rows, const std::vector<ArrowType>& types, const std::vector<Column>& columns);
  // Exports them only for `share`, as a program can read them as they are.
  ArrowBatch(int64_t rows, Shared<std::vector<ArrowType>> types, std::vector<Column> columns)
      : rows(rows), types_(std::move(types)), unexported_(std::move(columns)) {}

  Column column(size_t index, const ArrowType& type) const;
  // Copies of some rows of columns that are unexported.
  std::shared_ptr<ArrowBatch> taken(const std::vector<int64_t>& picks) const;
  // Gives a further record batch of the same memory.
  void share(ArrowArray* out) const;

  const int64_t rows;
  bool nulls_are_zeros = false;  // Whether its columns of numbers are known to hold 0 under nulls.

 private:
  int64_t offset_ = 0;
  std::vector<Shared<ArrowArray>> arrays_;
  Shared<std::vector<ArrowType>> types_;
  std::vector<Column> unexported_;
};

}  // namespace feedline
