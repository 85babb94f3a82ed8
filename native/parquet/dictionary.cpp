#include "parquet/dictionary.h"

namespace feedline {
namespace {

constexpr size_t kPackedAhead = 256;

uint64_t word_at(const uint8_t* packed, uint64_t bit) {
  return load<uint64_t>(packed + bit / 8) >> bit % 8;
}

// Unpacks, checks, looks up and stores in one loop, so that the stores drain during the rest.
template <class Value, bool kStreams, class ValueAt>
struct Lookup {
  Value checked(uint64_t index) const {
    if (index >= size) throw Malformed{};
    return value_at(index);
  }

  static void store(Value value, Value* out) {
    if (kStreams) return stream_word(value, out);
    *out = value;
  }

  // Streaming takes as long for a word as for a vector, but that must be aligned.
  template <bool kInVectors>
  static void store_eight(const Value (&values)[8], Value* out) {
    if constexpr (kInVectors) {
      typedef Value Vector __attribute__((vector_size(16)));
      constexpr int kLanes = sizeof(Vector) / sizeof(Value);
      for (int first = 0; first < 8; first += kLanes) {
        Vector some{};  // Loading it from the array would wait for the values to reach the cache.
        for (int i = 0; i < kLanes; ++i) some[i] = values[first + i];
        stream_aligned(out + first, &some, sizeof some);
      }
    } else {
      if (!kStreams) prefetch_for_writing(out);
      for (int i = 0; i < 8; ++i) store(values[i], out + i);
    }
  }

  // One load holds `kEach` indices.
  template <int kEach, bool kInVectors>
  void put_any_eights(const uint8_t* packed, Value* out, int64_t eights) const {
    const Lookup own = *this;  // The stores can't change a copy, so it stays in registers.
    for (Value* const end = out + 8 * eights; out < end; out += 8, packed += own.bits) {
      __builtin_prefetch(packed + kPackedAhead);
      Value values[8];
#pragma GCC unroll 4
      for (int first = 0; first < 8; first += kEach) {
        const uint64_t word = word_at(packed, first * own.bits);
#pragma GCC unroll 4
        for (int i = 0; i < kEach; ++i) {
          values[first + i] = own.checked(bit_field(word, i * own.bits, own.bits));
        }
      }
      store_eight<kInVectors>(values, out);
    }
  }

  // Goes on while the indices count up, and returns how many eights did.
  template <int kEach, bool kInVectors>
  int64_t put_counting_eights(const uint8_t* packed, Value* out, int64_t eights) const {
    const Lookup own = *this;
    const uint64_t first = packed_number(packed, bits, 0);
    const uint64_t stop = std::min(size, uint64_t{1} << bits);
    const int64_t most = first < stop ? std::min<int64_t>(eights, (stop - first) / 8) : 0;
    uint64_t expected = 0, step = 0, mask = 0;
    for (uint64_t i = 0; i < kEach; ++i) {
      expected += (first + i) << i * bits, step += uint64_t{kEach} << i * bits;
      mask |= ((uint64_t{1} << bits) - 1) << i * bits;
    }
    for (int64_t done = 0; done < 8 * most; done += 8, packed += own.bits) {
      uint64_t difference = 0;
      for (int i = 0; i < 8; i += kEach, expected += step) {
        difference |= word_at(packed, i * own.bits) ^ expected;
      }
      if (difference & mask) return done / 8;
      Value values[8];
      for (int i = 0; i < 8; ++i) values[i] = own.value_at(first + done + i);
      store_eight<kInVectors>(values, out + done);
    }
    return most;
  }

  // Where few values repeat, as with most floats and keys, the indices mostly count up.
  template <int kEach, bool kInVectors = kStreams>
  void put_eights(const uint8_t* packed, Value* out, int64_t eights) const {
    if (kInVectors && uintptr_t(out) % 16) return put_eights<kEach, false>(packed, out, eights);
    while (eights) {
      const int64_t counting = put_counting_eights<kEach, kInVectors>(packed, out, eights);
      // After a break in the count, it is tried again. If it never began, it is given up.
      const int64_t others = counting ? std::min<int64_t>(eights - counting, 1) : eights;
      const int64_t done = counting + others;
      put_any_eights<kEach, kInVectors>(packed + counting * bits, out + 8 * counting, others);
      packed += done * bits, out += 8 * done, eights -= done;
    }
  }

  void put_packed(const Runs::Stretch& some, Value* out) const {
    const auto put_each = [&](int64_t start, int64_t stop) {
      for (int64_t i = start; i < stop; ++i) {
        store(checked(packed_number(some.packed, bits, some.first + i)), out + i);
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
        const Value value = checked(some.repeated);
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
