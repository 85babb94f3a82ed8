// From the runs of a dictionary's indices to values. Both throw `Malformed` at an index beyond it.
#pragma once

#include "core/column.h"
#include "parquet/runs.h"

namespace feedline {

// For values of 4 or 8 bytes, which need not be aligned. `streams` writes past the caches.
void look_up(Runs& indices, const Column& dictionary, void* out, int64_t count, bool streams);

// The indices themselves.
void read_places(Runs& indices, const Column& dictionary, int64_t* out, int64_t count,
                 bool streams);

}  // namespace feedline
