#include "parquet/codecs.h"

#include <array>

#include "parquet/snappy.h"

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
