// Parquet footers: any bytes parse safely, and what follows a footer changes nothing.
#include <string>

#include "harness.h"
#include "parquet/footer.h"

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
  assert(footer.groups.size() + footer.leaves.size() <= input.size());
  for (const RowGroup& group : footer.groups) {
    assert(group.chunks.size() <= input.size());
    assert(0 <= group.decoded_size && group.decoded_size <= group.expanded_size);
    assert(0 <= group.held_size && group.held_size <= group.decoded_size);
    for (const Chunk& chunk : group.chunks)
      assert(0 <= chunk.start && chunk.start <= chunk.data_start);
  }

  // A signed footer is followed by its signature.
  const Exact longer(std::string(text(input)) + "signature");
  const ParquetFooter again = parse_parquet_footer(longer.bytes());
  const auto alike = [](const RowGroup& one, const RowGroup& other) {
    return one.rows == other.rows && one.decoded_size == other.decoded_size;
  };
  assert(again.schema_key == footer.schema_key);
  assert(std::equal(again.groups.begin(), again.groups.end(), footer.groups.begin(),
                    footer.groups.end(), alike));
}
