// What planning needs of a Parquet footer. PyArrow's accessors for a column chunk let C++
// exceptions escape, which ends the process if the chunk is damaged or encrypted.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "records/wire.h"

namespace feedline {

struct ParquetFooter {
  // For each row group: its bytes once decoded. Encoded values can be far smaller than that.
  std::vector<int64_t> decoded_sizes;
  // The numbers of the leaf columns that are encrypted in some row group, in order.
  std::vector<int64_t> encrypted_leaves;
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
