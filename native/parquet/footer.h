// What planning and reading need of a Parquet footer. PyArrow's accessors for a column chunk let
// C++ exceptions escape, which ends the process if the chunk is damaged or encrypted.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "records/wire.h"

namespace feedline {

// These and all fields are numbered as in parquet.thrift.
enum Physical { kBoolean, kInt32, kInt64, kInt96, kFloat, kDouble, kByteArray };
enum Codec { kUncompressed = 0, kSnappy = 1, kZstd = 6 };
enum PageType { kDataPage = 0, kDictionaryPage = 2, kDataPageV2 = 3 };

// A column of the file's own, of which nested columns have several.
struct Leaf {
  int64_t physical = -1, most_definition = 0, most_repetition = 0;
};

// The pages of one leaf in one row group.
struct Chunk {
  int64_t physical = -1, codec = -1;
  int64_t start = 0, data_start = 0, stored = 0, inflated = 0;
  int64_t entries = 0;     // Values, nulls and empty lists.
  int64_t pages = 0;       // Those of data, or 0 if that is not told.
  int64_t text_bytes = 0;  // Once decoded. A guess, unless the writer has noted it.
  int64_t index_start = 0, index_size = 0;  // Of the list of its pages, if there is one.
  bool is_encrypted = false, is_elsewhere = false;
};

// The sizes are a part of plans, and so must stay as they are.
struct RowGroup {
  int64_t rows = 0;
  std::vector<Chunk> chunks;
  // Bytes once decoded, which can be far more than those of the encoded values.
  int64_t decoded_size = 0;
  // The same, with a dictionary's texts counted for each use.
  int64_t expanded_size = 0;
  // A dictionary and a page of each chunk, which is what a reader holds.
  int64_t held_size = 0;
};

struct ParquetFooter {
  int64_t rows = 0;
  std::vector<Leaf> leaves;
  std::vector<RowGroup> groups;
  // All that the Arrow schema depends on, as it is stored.
  std::string schema_key;
};

// Takes a FileMetaData in Thrift's compact protocol. Throws `Malformed`.
ParquetFooter parse_parquet_footer(Bytes footer);

// What a footer says of the values of one leaf in one row group.
struct ChunkBounds {
  int64_t row_group, leaf, physical_type = -1;
  // In the plain encoding. Texts may have been shortened, but still bound the values.
  std::optional<std::string> least, most;
  std::optional<int64_t> nulls;
};

// For some leaves. Bounds are left out unless the footer says that they are in the type's order.
std::vector<ChunkBounds> parse_parquet_bounds(Bytes footer, const std::set<int64_t>& leaves);

}  // namespace feedline
