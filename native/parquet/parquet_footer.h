// What planning needs of a Parquet footer. PyArrow's accessors for a column chunk let C++
// exceptions escape, which ends the process if the chunk is damaged or encrypted.
#pragma once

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

}  // namespace feedline
