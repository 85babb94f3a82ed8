// From the levels and values of leaves to columns of lists and structs.
#pragma once

#include "core/arrow_type.h"
#include "parquet/leaf_reader.h"

namespace feedline {

// The types from a column down to one of its leaves.
using LeafPath = std::vector<const ArrowType*>;

// Those of each leaf, in order.
std::vector<LeafPath> paths_in(const ArrowType& type);

// Whether the leaf has the levels and the values that the path stands for.
bool fits(const LeafPath& path, const Leaf& leaf);

// The column as one leaf shows it, with one field in each struct. Throws `Malformed`.
Column nested(const LeafPath& path, const Leaf& leaf, int64_t size, LeafRows rows);

// The whole column, from what each of its leaves shows. Throws `Malformed` if they disagree.
Column merged(const ArrowType& type, std::vector<Column> leaves);

}  // namespace feedline
