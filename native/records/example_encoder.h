// Encodes Arrow columns as Examples or, with feature lists, as SequenceExamples.
#pragma once

#include "records/example_decoder.h"

namespace feedline {

// Each column of `batch` is a large list, or for `kSteps` a large list of large lists, of int64,
// float32 or large binary values, none of them null.
WrittenRecords encode_examples(const ArrowArray& batch, const std::vector<WantedFeature>& features);

}  // namespace feedline
