// Thrift's compact protocol, read with every length checked.
#pragma once

#include <string>

#include "records/wire.h"

namespace feedline {

class Thrift {
 public:
  enum Type {
    kStop,
    kTrue,
    kFalse,
    kByte,
    kI16,
    kI32,
    kI64,
    kDouble,
    kBinary,
    kList,
    kSet,
    kMap,
    kStruct
  };

  explicit Thrift(Bytes bytes) : input_(bytes) {}

  const uint8_t* position() const { return input_.position(); }
  int64_t integer() { return unzigzag(input_.varint()); }
  Bytes binary() { return input_.delimited(); }

  // Reads a field that is a count, a size or an offset, if it has an integer's type.
  bool read(int type, int64_t& out) {
    if (type != kI32 && type != kI64) return false;
    return out = bounded(integer()), true;
  }

  // Calls `visit(id, type)` for each field of a struct, and skips those for which it returns false.
  template <class Visit>
  bool fields(Visit visit, int depth = 0) {
    for (int16_t id = 0; uint8_t head = byte();) {
      id = head >> 4 ? int16_t(id + (head >> 4)) : int16_t(integer());
      const int type = head & 15;
      if (!visit(id, type) && type != kTrue && type != kFalse) skip(type, depth + 1);
    }
    return true;
  }

  // Calls `visit()` for each element, if the field is a list.
  template <class Visit>
  bool each(int type, Visit visit) {
    if (type == kList) elements([&](int) { visit(); });
    return type == kList;
  }

  void skip(int type, int depth = 0) {
    if (depth > kDeepest) throw Malformed{};
    switch (type) {
      case kTrue:
      case kFalse:
      case kByte:
        return void(byte());
      case kI16:
      case kI32:
      case kI64:
        return void(input_.varint());
      case kDouble:
        return void(input_.take(8));
      case kBinary:
        return void(input_.delimited());
      case kList:
      case kSet:
        return elements([&](int element) { skip(element, depth + 1); });
      case kMap: {
        uint64_t left = input_.varint();
        for (const uint8_t types = left ? byte() : 0; left; --left) {
          skip(types >> 4, depth + 1);
          skip(types & 15, depth + 1);
        }
        return;
      }
      case kStruct:
        return void(fields([](int, int) { return false; }, depth));
    }
    throw Malformed{};
  }

  static int64_t unzigzag(uint64_t zigzag) { return int64_t(zigzag >> 1) ^ -int64_t(zigzag & 1); }

  // The limit lies beyond any real file, and is small enough for sums not to overflow.
  static int64_t bounded(int64_t size) {
    if (size < 0 || size >= int64_t(1) << 48) throw Malformed{};
    return size;
  }

 private:
  static constexpr int kDeepest = 64;

  uint8_t byte() { return *input_.take(1).begin; }

  template <class Visit>
  void elements(Visit visit) {
    const uint8_t head = byte();
    for (uint64_t left = head >> 4 == 15 ? input_.varint() : head >> 4; left; --left) {
      visit(head & 15);
    }
  }

  Message input_;
};

}  // namespace feedline
