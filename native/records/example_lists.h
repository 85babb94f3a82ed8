// Ranking lists (ExampleListWithContext): repeated Examples in field 1, a context in field 2.
#pragma once

#include <vector>

#include "records/wire.h"

namespace feedline {

struct SplitLists {
  WrittenRecords contexts;  // One for each record.
  WrittenRecords examples;
  Buffer list_offsets;  // Where each record's examples start, then their number.
  std::vector<int64_t> malformed;
};

inline SplitLists split_example_lists(const Records& records) {
  SplitLists split;
  int64_t examples = 0;
  split.list_offsets.push(examples);
  for (size_t i = 0; i < records.size(); ++i) {
    try {
      // Joining repeated contexts merges them, as protobuf does.
      for_each_field(records[i], 2,
                     [&](Bytes part) { split.contexts.data.append(part.begin, part.size()); });
      for_each_field(records[i], 1, [&](Bytes example) {
        split.examples.data.append(example.begin, example.size());
        split.examples.finish_record();
        ++examples;
      });
    } catch (const Malformed&) {
      split.malformed.push_back(i);
    }
    split.contexts.finish_record();
    split.list_offsets.push(examples);
  }
  return split;
}

}  // namespace feedline
