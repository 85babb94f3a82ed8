#include "parquet/codecs.h"

#include <array>

#include "parquet/runs.h"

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

// The copies of up to 16 bytes from less than 64 KiB back. All others get no offset.
constexpr auto kShortCopies = [] {
  std::array<Element, 256> all = kElements;
  for (Element& one : all) {
    if (one.length > 16 || one.low_mask > 0xFFFF) one.low_mask = 0;
  }
  return all;
}();

// `condition ? chosen : other`. A compiler would branch, or take longer.
size_t choose(size_t condition, size_t chosen, size_t other) {
#if defined(__x86_64__)
  asm("test %1, %1; cmovnz %2, %0" : "+r"(other) : "r"(condition), "rm"(chosen) : "cc");
  return other;
#else
  return other ^ ((chosen ^ other) & -size_t(condition != 0));
#endif
}

// The two may overlap.
void move_16(uint8_t* to, const uint8_t* from) { std::memmove(to, from, 16); }

// Writes up to 15 bytes too many.
void repeat_earlier(uint8_t* to, size_t offset, size_t length) {
  const uint8_t *from = to - offset, *end = to + length;
  while (to - from < 16 && to < end) move_16(to, from), to += to - from;
  for (; to < end; to += 16, from += 16) move_16(to, from);
}

// Numbers and short texts give a short copy after a short literal or after none, in no order. A
// branch between those would cost most, and so would reading the second tag from memory.
// Stops before anything else, which includes the last element.
void unsnappy_short(const uint8_t*& input, const uint8_t* in_end, uint8_t*& output,
                    const uint8_t* first, const uint8_t* out_end) {
  const uint8_t* in = input;
  uint8_t* out = output;
  in_end -= std::min<ptrdiff_t>(in_end - in, 16);
  for (uint64_t word = load<uint64_t>(in); in < in_end && out < out_end;) {
    const size_t tag = word & 0xFF, before = choose(tag % 4, 0, tag / 4 + 2);
    if (before > 7) break;
    const size_t copy_tag = word >> 8 * before & 0xFF;
    const Element& copy = kShortCopies[copy_tag];
    const size_t offset = copy.offset + (load<uint16_t>(in + before + 1) & copy.low_mask);
    if (offset < copy.length || offset > size_t(out - first)) break;
    std::memcpy(out, in + 1, 8);
    out += before - (before != 0);
    move_16(out, out - offset);
    out += copy.length;
    word = choose(copy_tag & 1, load<uint64_t>(in + before + 2), load<uint64_t>(in + before + 3));
    in += before + 1 + copy_tag % 4;
  }
  input = in, output = out;
}

void unsnappy(Bytes stored, uint8_t* const first, size_t size) {
  Message head(stored);
  if (head.varint() != size) throw Malformed{};
  const uint8_t *in = head.position(), *const in_end = stored.end;
  uint8_t *out = first, *const out_end = first + size;
  // No element is shorter than two bytes, and looking ahead from the last would pass the slack.
  while (unsnappy_short(in, in_end, out, first, out_end), in_end - in > 1 && out < out_end) {
    const Element element = kElements[*in];
    const uint32_t following = load<uint32_t>(in + 1);
    const size_t kind = *in % 4;
    size_t length = element.length;
    if (kind == 0) {
      const size_t length_bytes = length > 60 ? length - 60 : 0;
      if (length_bytes) length = (following & ((uint64_t(1) << 8 * length_bytes) - 1)) + 1;
      in += 1 + length_bytes;
      if (ptrdiff_t(length) > std::min(in_end - in, out_end - out)) throw Malformed{};
      length <= 16 ? move_16(out, in) : void(std::memcpy(out, in, length));
      in += length;
    } else {
      const size_t offset = element.offset + (following & element.low_mask);
      if (offset - 1 >= size_t(out - first) || ptrdiff_t(length) > out_end - out) throw Malformed{};
      repeat_earlier(out, offset, length);
      in += kind == 3 ? 5 : 1 + kind;
    }
    out += length;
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

size_t verbatim_from(int64_t codec, Bytes stored, size_t size) {
  if (codec != kSnappy || !size || size >= stored.size()) return 0;
  Message head(stored);
  if (head.varint() != size) return 0;
  const uint8_t tag = *head.take(1).begin;
  const size_t length_bytes = tag % 4 == 0 && tag / 4 >= 60 ? tag / 4 - 59 : 0;
  const Bytes length = head.take(length_bytes);
  const bool is_all = length_bytes && size_t(stored.end - length.end) == size &&
                      packed_number(length.begin, 8 * length_bytes, 0) + 1 == size;
  return is_all ? length.end - stored.begin : 0;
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
