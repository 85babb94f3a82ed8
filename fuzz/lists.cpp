// Ranking lists: each record gives one context, and its parts decode safely.
#include "decoding.h"
#include "records/example_lists.h"

void feedline::fuzz(Bytes input) {
  static const auto wanted = wanted_features({Depth::kScalar, Depth::kList}, false);
  static const ExampleDecoder decoder(wanted, false, false);
  const Parted parted(input);
  const SplitLists split = split_example_lists(parted.records());
  const Records contexts = records_of(split.contexts), examples = records_of(split.examples);
  const int64_t* offsets = split.list_offsets.data<int64_t>();
  assert(contexts.size() == parted.starts.size());
  assert(std::is_sorted(offsets, offsets + contexts.size() + 1));
  assert(size_t(offsets[contexts.size()]) == examples.size());
  Exported(decoder, contexts).rows(wanted);
  Exported(decoder, examples).rows(wanted);
}
