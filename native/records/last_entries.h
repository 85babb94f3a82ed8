// The last entry for a key wins, so a fault in an earlier one doesn't count.
#pragma once

#include <optional>
#include <unordered_map>

#include "records/example.h"

namespace feedline {

class LastEntries {
 public:
  void forget() { ends_[0].reset(), ends_[1].reset(); }

  bool is_last(Bytes record, Scope scope, Bytes entry) {
    std::optional<Ends>& ends = ends_[scope == kLists];
    if (!ends) {
      ends.emplace();
      for_each_field(record, scope, [&](Bytes map) {
        for_each_field(map, 1, [&](Bytes each) { (*ends)[text(key_of(each))] = each.end; });
      });
    }
    return ends->at(text(key_of(entry))) == entry.end;
  }

 private:
  using Ends = std::unordered_map<std::string_view, const uint8_t*>;
  std::optional<Ends> ends_[2];  // For each scope, found at its first fault.
};

}  // namespace feedline
