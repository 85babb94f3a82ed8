#include "parquet/encodings.h"

#include "parquet/runs.h"
#include "parquet/thrift.h"

namespace feedline {
namespace {

// Sums wrap round, as they did for the writer.
template <class T>
Buffer summed_deltas(Message& input, int64_t most) {
  const uint64_t block = input.varint(), parts = input.varint(), count = input.varint();
  T value = Thrift::unzigzag(input.varint());
  if (!parts || block > INT32_MAX || parts > block || block % (32 * parts) ||
      count > std::min<uint64_t>(most, kMostExpandedBytes / sizeof(T))) {
    throw Malformed{};
  }
  Buffer values(count * sizeof(T));
  T *out = values.data<T>(), *const end = out + count;
  if (count) *out++ = value;
  const int64_t part_size = block / parts;
  while (out < end) {
    const T least = Thrift::unzigzag(input.varint());
    const Bytes widths = input.take(parts);
    for (const uint8_t* bits = widths.begin; bits < widths.end && out < end; ++bits) {
      if (*bits > 64) throw Malformed{};  // DuckDB may use 33 for unsigned 32-bit numbers.
      const uint8_t* packed = input.take(part_size / 8 * *bits).begin;
      const int64_t some = std::min<int64_t>(part_size, end - out);
      for (int64_t i = 0, width = *bits; i < some; ++i) {
        *out++ = value += least + T(packed_number(packed, width, i));
      }
    }
  }
  return values;
}

// Each text may start with some of the one before it.
Buffer joined_texts(Message input, bool has_prefixes, int64_t most) {
  const Buffer prefixes = has_prefixes ? summed_deltas<uint32_t>(input, most) : Buffer();
  const Buffer lengths = summed_deltas<uint32_t>(input, most);
  if (has_prefixes && prefixes.size() != lengths.size()) throw Malformed{};
  Buffer plain;
  size_t earlier = 0;
  for (size_t i = 0; i < lengths.size() / 4; ++i) {
    const size_t prefix = has_prefixes ? prefixes.data<uint32_t>()[i] : 0;
    const Bytes rest = input.take(lengths.data<uint32_t>()[i]);
    const size_t size = prefix + rest.size();
    if (prefix > earlier || plain.size() + size + 4 > kMostExpandedBytes) throw Malformed{};
    uint8_t* out = plain.room(4 + size);
    std::memcpy(out, &size, 4);
    std::memcpy(out + 4, out - earlier, prefix);
    std::memcpy(out + 4 + prefix, rest.begin, rest.size());
    plain.advance(4 + (earlier = size));
  }
  return plain;
}

template <size_t kWidth>
Buffer interleaved(Bytes split) {
  if (split.size() % kWidth) throw Malformed{};
  const size_t count = split.size() / kWidth;
  Buffer plain(split.size());
  uint8_t* __restrict out = plain.data();
  const uint8_t* __restrict in = split.begin;
  for (size_t i = 0; i < count; ++i) {
    for (size_t byte = 0; byte < kWidth; ++byte) out[i * kWidth + byte] = in[byte * count + i];
  }
  return plain;
}

}  // namespace

Buffer as_plain(Bytes encoded, int64_t encoding, int64_t physical, int64_t most) {
  Message input(encoded);
  const size_t width = width_of(physical);
  if (encoding == kDeltas && physical == kInt32) return summed_deltas<uint32_t>(input, most);
  if (encoding == kDeltas && physical == kInt64) return summed_deltas<uint64_t>(input, most);
  if ((encoding == kDeltaLengths || encoding == kDeltaTexts) && physical == kByteArray) {
    return joined_texts(input, encoding == kDeltaTexts, most);
  }
  if (encoding == kSplitBytes && width >= 4) {
    return width == 4 ? interleaved<4>(encoded) : interleaved<8>(encoded);
  }
  if (encoding != kPlain || physical != kBoolean) throw Malformed{};
  Buffer flags(8 * encoded.size());
  uint8_t* out = flags.data();
  for (size_t i = 0; i < flags.size(); ++i) out[i] = encoded.begin[i / 8] >> i % 8 & 1;
  return flags;
}

}  // namespace feedline
