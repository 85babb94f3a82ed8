// The protobuf wire format, read with every length checked.
#pragma once

#include "records/records.h"

namespace feedline {

struct Malformed {};

enum WireType : uint32_t { kVarint, kFixed64, kDelimited, kStartGroup, kEndGroup, kFixed32 };

constexpr uint32_t tag_of(uint32_t field, WireType type = kDelimited) { return field << 3 | type; }

class Message {
 public:
  explicit Message(Bytes bytes) : at_(bytes.begin), end_(bytes.end) {}

  bool more() const { return at_ < end_; }
  const uint8_t* position() const { return at_; }

  uint64_t varint() {
    if (at_ < end_ && *at_ < 0x80) return *at_++;
    uint64_t value = 0;
    for (int shift = 0; shift < 70 && at_ < end_; shift += 7) {
      value |= uint64_t(*at_ & 0x7F) << shift;
      if (*at_++ < 0x80) return value;
    }
    throw Malformed{};
  }

  uint32_t tag() {
    uint64_t tag = varint();
    if (tag < 8 || tag > UINT32_MAX) throw Malformed{};
    return tag;
  }

  Bytes take(uint64_t size) {
    if (size > uint64_t(end_ - at_)) throw Malformed{};
    at_ += size;
    return {at_ - size, at_};
  }

  Bytes delimited() { return take(varint()); }

  // Passes over the value of a field that isn't wanted.
  void skip(uint32_t skipped, int depth = 0) {
    switch (skipped & 7) {
      case kVarint:
        return void(varint());
      case kFixed64:
        return void(take(8));
      case kDelimited:
        return void(delimited());
      case kFixed32:
        return void(take(4));
      case kStartGroup:
        if (depth == kDeepestGroup) break;
        for (uint32_t inner; (inner = tag()) != skipped + 1;) skip(inner, depth + 1);
        return;
    }
    throw Malformed{};
  }

 private:
  static constexpr int kDeepestGroup = 100;  // As in protobuf.

  const uint8_t* at_;
  const uint8_t* end_;
};

// Calls `visit` with each occurrence of a length-delimited field.
template <class Visit>
inline void for_each_field(Bytes bytes, uint32_t field, Visit visit) {
  for (Message message(bytes); message.more();) {
    uint32_t tag = message.tag();
    if (tag == tag_of(field)) {
      visit(message.delimited());
    } else {
      message.skip(tag);
    }
  }
}

}  // namespace feedline
