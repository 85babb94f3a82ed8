// What rows will take once they are gathered, by which batches made ahead are bounded in bytes.
#pragma once

#include "collate/gather.h"

namespace feedline {

// An estimate for an average row of the pieces.
int64_t row_bytes(const std::vector<Gather>& gathers, const std::vector<const Piece*>& pieces);

}  // namespace feedline
