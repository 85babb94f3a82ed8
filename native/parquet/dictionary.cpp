#include "parquet/dictionary.h"

namespace feedline {
namespace {

constexpr size_t kPackedAhead = 256;

uint64_t word_at(const uint8_t* packed, uint64_t bit) {
  return load<uint64_t>(packed + bit / 8) >> bit % 8;
}

// How many eights of indices count up from `first`, of `most` that could without overflowing.
template <int kEach>
int64_t counting_eights(const uint8_t* packed, uint64_t bits, uint64_t first, int64_t most) {
  uint64_t expected = 0, step = 0, mask = 0;
  for (uint64_t i = 0; i < kEach; ++i) {
    expected += (first + i) << i * bits, step += uint64_t{kEach} << i * bits;
    mask |= ((uint64_t{1} << bits) - 1) << i * bits;
  }
  for (int64_t eight = 0; eight < most; ++eight, packed += bits) {
    uint64_t difference = 0;
    for (int i = 0; i < 8; i += kEach, expected += step) {
      difference |= word_at(packed, i * bits) ^ expected;
    }
    if (difference & mask) return eight;
  }
  return most;
}

// Unpacks, checks, looks up and stores in one loop, so that the stores drain during the rest.
template <class Value, bool kStreams, class ValueAt>
struct Lookup {
  void put(uint64_t index, Value* out) const {
    if (index >= size) throw Malformed{};
    store(value_at(index), out);
  }

  static void store(Value value, Value* out) {
    if (kStreams) return stream_word(value, out);
    *out = value;
  }

  void put_counting(uint64_t first, Value* out, int64_t count) const {
    constexpr int64_t kVector = 16 / sizeof(Value);
    const Lookup own = *this;
    int64_t i = 0;
    for (; i < count && uintptr_t(out + i) % 16; ++i) store(own.value_at(first + i), out + i);
    for (; kStreams && i + kVector <= count; i += kVector) {
      Value some[kVector];
      for (int j = 0; j < kVector; ++j) some[j] = own.value_at(first + i + j);
      stream_aligned(out + i, some, sizeof some);
    }
    for (; i < count; ++i) store(own.value_at(first + i), out + i);
  }

  // One load holds `kEach` indices.
  template <int kEach>
  void put_any_eights(const uint8_t* packed, Value* out, int64_t eights) const {
    const Lookup own = *this;  // The stores can't change a copy, so it stays in registers.
    for (Value* const end = out + 8 * eights; out < end; out += 8, packed += own.bits) {
      __builtin_prefetch(packed + kPackedAhead);
      if (!kStreams) prefetch_for_writing(out);
#pragma GCC unroll 4
      for (int first = 0; first < 8; first += kEach) {
        const uint64_t word = word_at(packed, first * own.bits);
#pragma GCC unroll 4
        for (int i = 0; i < kEach; ++i) {
          own.put(bit_field(word, i * own.bits, own.bits), out + first + i);
        }
      }
    }
  }

  // Where few values repeat, as with most floats and keys, the indices mostly count up.
  template <int kEach>
  void put_eights(const uint8_t* packed, Value* out, int64_t eights) const {
    while (eights) {
      const uint64_t first = packed_number(packed, bits, 0);
      const uint64_t stop = std::min(size, uint64_t{1} << bits);
      const int64_t most = first < stop ? std::min<int64_t>(eights, (stop - first) / 8) : 0;
      const int64_t counting = counting_eights<kEach>(packed, bits, first, most);
      // After a break in the count, it is tried again. If it never began, it is given up.
      const int64_t others = counting ? std::min<int64_t>(eights - counting, 1) : eights;
      const int64_t done = counting + others;
      put_counting(first, out, 8 * counting);
      put_any_eights<kEach>(packed + counting * bits, out + 8 * counting, others);
      packed += done * bits, out += 8 * done, eights -= done;
    }
  }

  void put_packed(const Runs::Stretch& some, Value* out) const {
    const auto put_each = [&](int64_t start, int64_t stop) {
      for (int64_t i = start; i < stop; ++i) {
        put(packed_number(some.packed, bits, some.first + i), out + i);
      }
    };
    const int64_t lead = some.lead();
    const int64_t eights = bits <= 28 && has_bit_field() ? (some.count - lead) / 8 : 0;
    const uint8_t* const packed = some.packed + (some.first + lead) / 8 * bits;
    put_each(0, lead);
    if (bits <= 16) put_eights<4>(packed, out + lead, eights);
    if (bits > 16) put_eights<2>(packed, out + lead, eights);
    put_each(lead + 8 * eights, some.count);
  }

  void run(Runs& indices, Value* out, int64_t count) const {
    for (Value* const end = out + count; out < end;) {
      const Runs::Stretch some = indices.next(end - out);
      if (some.packed) {
        put_packed(some, out);
      } else {
        if (some.repeated >= size) throw Malformed{};
        const Value value = value_at(some.repeated);
        for (int64_t i = 0; i < some.count; ++i) store(value, out + i);
      }
      out += some.count;
    }
    if (kStreams) finish_streaming();
  }

  ValueAt value_at;
  uint64_t size, bits;
};

template <class Value, class ValueAt>
void each_index(Runs& indices, uint64_t size, Value* out, int64_t count, bool streams,
                ValueAt value_at) {
  const uint64_t bits = indices.bits();
  if (streams) return Lookup<Value, true, ValueAt>{value_at, size, bits}.run(indices, out, count);
  Lookup<Value, false, ValueAt>{value_at, size, bits}.run(indices, out, count);
}

}  // namespace

void look_up(Runs& indices, const Column& dictionary, void* out, int64_t count, bool streams) {
  const auto of_type = [&, words = dictionary.values<uint8_t>()](auto zero) {
    using Value = decltype(zero);
    each_index(indices, dictionary.size, static_cast<Value*>(out), count, streams,
               [words](uint64_t index) { return load<Value>(words + sizeof(Value) * index); });
  };
  return dictionary.width == 4 ? of_type(uint32_t{}) : of_type(uint64_t{});
}

void read_places(Runs& indices, const Column& dictionary, int64_t* out, int64_t count,
                 bool streams) {
  each_index(indices, dictionary.size, out, count, streams, [](uint64_t index) { return index; });
}

}  // namespace feedline
