#include "parquet/codecs.h"

#include <array>

namespace feedline {
namespace {

ZstdLibrary zstd{};

void unzstd(Bytes stored, uint8_t* out, size_t size) {
  thread_local const std::unique_ptr<void, size_t (*)(void*)> context(zstd.create_context(),
                                                                      zstd.free_context);
  if (!context) throw std::bad_alloc();
  if (zstd.decompress(context.get(), out, size, stored.begin, stored.size()) != size) {
    throw Malformed{};
  }
}

// What the first byte of one of Snappy's elements says. A literal has no offset.
struct Element {
  uint8_t length;
  uint16_t offset;    // Its high bits.
  uint32_t low_mask;  // Its low bits, among the four bytes that follow.
};

constexpr std::array<Element, 256> kElements = [] {
  std::array<Element, 256> all{};
  for (int tag = 0; tag < 256; ++tag) {
    const uint8_t length = tag / 4 + 1;
    const Element kinds[] = {{length, 0, 0},
                             {uint8_t(tag / 4 % 8 + 4), uint16_t(tag / 32 << 8), 0xFF},
                             {length, 0, 0xFFFF},
                             {length, 0, 0xFFFFFFFF}};
    all[tag] = kinds[tag % 4];
  }
  return all;
}();

// The two may overlap.
void move_16(uint8_t* to, const uint8_t* from) { std::memmove(to, from, 16); }

// Writes up to 15 bytes too many.
void repeat_earlier(uint8_t* to, size_t offset, size_t length) {
  const uint8_t *from = to - offset, *end = to + length;
  while (to - from < 16 && to < end) move_16(to, from), to += to - from;
  for (; to < end; to += 16, from += 16) move_16(to, from);
}

// Integers mostly give a short literal of their low bytes, and a copy of the high ones. While each
// literal is like the last, the processor can run ahead. Returns the number of such pairs.
size_t unsnappy_pairs(const uint8_t*& input, const uint8_t* in_end, uint8_t*& output,
                      const uint8_t* first, const uint8_t* out_end) {
  const uint8_t* in = input;
  uint8_t* out = output;
  const size_t tag = *in, length = tag / 4 + 1;
  size_t pairs = 0;
  if (tag % 4 || length > 8) return 0;
  // A literal may be the last element, and what lies after it only look like a copy.
  for (in_end -= 1 + length; in < in_end && out < out_end && *in == tag; ++pairs) {
    const uint8_t* const copy = in + 1 + length;
    const Element element = kElements[*copy];
    const size_t kind = *copy % 4;
    const size_t offset = element.offset + (load<uint32_t>(copy + 1) & element.low_mask);
    if (kind - 1 > 1 || element.length > 8 || offset < 8 || offset > size_t(out - first)) break;
    std::memcpy(out, in + 1, 8);
    std::memcpy(out + length, out + length - offset, 8);
    in = copy + 1 + kind, out += length + element.length;
  }
  return input = in, output = out, pairs;
}

void unsnappy(Bytes stored, uint8_t* const first, size_t size) {
  Message head(stored);
  if (head.varint() != size) throw Malformed{};
  const uint8_t *in = head.position(), *const in_end = stored.end;
  uint8_t *out = first, *const out_end = first + size;
  const uint8_t* next_try = in;
  // No element is shorter than two bytes, and looking ahead from the last would pass the slack.
  const uint8_t* const last_byte = in_end - 1;
  for (size_t tag = *in, pause = 0; in < last_byte && out < out_end;) {
    if (in >= next_try && tag % 4 == 0) {
      const uint8_t* own_in = in;  // Copies, so that the others can stay in registers.
      uint8_t* own_out = out;
      const bool has_paid = unsnappy_pairs(own_in, in_end, own_out, first, out_end) >= 8;
      pause = has_paid ? 1 : std::min<size_t>(2 * pause + 16, 1024);
      in = own_in, out = own_out, tag = *in, next_try = in + pause;
      continue;
    }
    const Element element = kElements[tag];
    const uint32_t following = load<uint32_t>(in + 1);
    const size_t offset = element.offset + (following & element.low_mask);
    const size_t kind = tag % 4, is_literal = -size_t(kind == 0), written = out - first;
    size_t length = element.length;
    // Numbers give short literals and copies in no order, so a branch between them would cost most.
    if (__builtin_expect(
            length <= 16 && (offset | is_literal) >= length && offset <= written && kind < 3, 1)) {
      const uintptr_t from =
          (uintptr_t(in + 1) & is_literal) | (uintptr_t(out - offset) & ~is_literal);
      move_16(out, reinterpret_cast<const uint8_t*>(from));
      // Each tag waits for the one before it, so both places of the next are read at once.
      const uint8_t *after_literal = in + 2 + tag / 4, *after_copy = in + 1 + kind;
      const size_t one = *after_literal, other = *after_copy;
      tag = other, in = after_copy, out += length;
#if defined(__x86_64__)
      asm("test %2, %2; cmovz %3, %0; cmovz %4, %1"
          : "+&r"(tag), "+&r"(in)
          : "r"(kind), "r"(one), "r"(after_literal)
          : "cc");
#else
      if (!kind) tag = one, in = after_literal;
#endif
      continue;
    }
    if (is_literal) {
      const size_t length_bytes = length > 60 ? length - 60 : 0;
      if (length_bytes) length = (following & ((uint64_t(1) << 8 * length_bytes) - 1)) + 1;
      in += 1 + length_bytes;
      if (ptrdiff_t(length) > std::min(in_end - in, out_end - out)) throw Malformed{};
      std::memcpy(out, in, length);
      in += length;
    } else {
      if (offset - 1 >= written || ptrdiff_t(length) > out_end - out) throw Malformed{};
      repeat_earlier(out, offset, length);
      in += kind == 3 ? 5 : 1 + kind;
    }
    out += length, tag = *in;
  }
  if (in != in_end || out != out_end) throw Malformed{};
}

// For each byte, what it adds to the checksum with so many more bytes after it.
constexpr auto kCrcTables = [] {
  std::array<std::array<uint32_t, 256>, 16> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

}  // namespace

void use_zstd(ZstdLibrary library) { zstd = library; }

bool has_codec(int64_t codec) {
  return codec == kUncompressed || codec == kSnappy || (codec == kZstd && zstd.decompress);
}

void decompress(int64_t codec, Bytes stored, uint8_t* out, size_t size) {
  if (!size) return;
  if (!has_codec(codec) || (codec == kUncompressed && stored.size() != size)) throw Malformed{};
  if (codec == kSnappy) return unsnappy(stored, out, size);
  if (codec == kZstd) return unzstd(stored, out, size);
  std::memcpy(out, stored.begin, size);
}

uint32_t crc32(Bytes bytes) {
  uint32_t crc = ~0u;
  const uint8_t* at = bytes.begin;
  for (; bytes.end - at >= 16; at += 16) {
    uint32_t later = 0;
    for (int i = 4; i < 16; ++i) later ^= kCrcTables[15 - i][at[i]];
    crc ^= load<uint32_t>(at);
    for (int i = 0; i < 4; ++i) later ^= kCrcTables[15 - i][crc >> 8 * i & 0xFF];
    crc = later;
  }
  for (; at < bytes.end; ++at) crc = crc >> 8 ^ kCrcTables[0][(crc ^ *at) & 0xFF];
  return ~crc;
}

}  // namespace feedline
