// The parts of Example and SequenceExample messages, in any encoding that protobuf accepts.
#pragma once

#include <string_view>

#include "records/wire.h"

namespace feedline {

// The numbers are those of the fields of a Feature.
enum class Kind : uint8_t { kNone, kBytes, kFloat, kInt64 };

// The numbers are those of the fields of a SequenceExample.
enum Scope : uint32_t { kContext = 1, kLists = 2 };

inline std::string_view text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.begin), bytes.size()};
}

inline Bytes key_of(Bytes entry) {
  Bytes key{entry.begin, entry.begin};
  for_each_field(entry, 1, [&](Bytes found) { key = found; });
  return key;
}

// Calls `visit(kind, list)` for each list in a Feature. A list of another kind than the one
// before it replaces what came before; one of the same kind adds to it.
template <class Visit>
inline void for_each_list(Bytes feature, Visit visit) {
  for (Message message(feature); message.more();) {
    uint32_t tag = message.tag();
    if ((tag & 7) == kDelimited && tag <= tag_of(3)) {
      visit(Kind(tag >> 3), message.delimited());
    } else {
      message.skip(tag);
    }
  }
}

// Calls `visit` with each bytes value of a list, or with each run of packed numbers. An unpacked
// number is a run of one.
template <class Visit>
inline void for_each_run(Kind kind, Bytes list, Visit visit) {
  for (Message message(list); message.more();) {
    uint32_t tag = message.tag();
    const uint8_t* start = message.position();
    if (tag == tag_of(1)) {
      Bytes run = message.delimited();
      if (kind == Kind::kFloat && run.size() % 4) throw Malformed{};
      visit(run);
      continue;
    }
    message.skip(tag);
    if ((kind == Kind::kFloat && tag == tag_of(1, kFixed32)) ||
        (kind == Kind::kInt64 && tag == tag_of(1, kVarint))) {
      visit(Bytes{start, message.position()});
    }
  }
}

}  // namespace feedline
