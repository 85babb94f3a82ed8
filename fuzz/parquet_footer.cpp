// Parquet footers: any bytes parse safely, and what follows a footer changes nothing.
#include "parquet/parquet_footer.h"

#include <string>

#include "harness.h"

void feedline::fuzz(Bytes input) {
  try {
    assert(parse_parquet_bounds(input, {0, 2}).size() <= input.size());
  } catch (const Malformed&) {
  }
  ParquetFooter footer;
  try {
    footer = parse_parquet_footer(input);
  } catch (const Malformed&) {
    return;
  }
  // Each row group and each leaf takes at least a byte, so memory is bounded by the input.
  assert(footer.decoded_sizes.size() <= input.size());
  for (int64_t size : footer.decoded_sizes) assert(size >= 0);
  for (int64_t leaf : footer.encrypted_leaves) assert(size_t(leaf) < input.size());

  // A signed footer is followed by its signature.
  const Exact longer(std::string(text(input)) + "signature");
  const ParquetFooter again = parse_parquet_footer(longer.bytes());
  assert(again.decoded_sizes == footer.decoded_sizes);
  assert(again.encrypted_leaves == footer.encrypted_leaves);
}
