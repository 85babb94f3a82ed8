#include "crc32c.h"

#include <algorithm>

#include "cpu.h"

#if defined(__x86_64__)
#include <nmmintrin.h>
#define CRC_TARGET __attribute__((target("sse4.2")))
#define CRC_WORD _mm_crc32_u64
#define CRC_BYTE _mm_crc32_u8
#elif defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#define CRC_TARGET
#define CRC_WORD __crc32cd
#define CRC_BYTE __crc32cb
#endif

namespace feedline {
namespace {

constexpr uint32_t kStart = 0xFFFFFFFF;

// Row k is the effect of a byte that has k more bytes after it.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0x82F63B78 : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

uint32_t finish(uint32_t crc) { return ((~crc >> 15) | (~crc << 17)) + 0xA282EAD8; }

uint32_t extend_portably(uint32_t crc, const uint8_t* at, const uint8_t* end) {
  for (; end - at >= 8; at += 8) {
    uint64_t word = load<uint64_t>(at) ^ crc;
    crc = 0;
    for (int k = 0; k < 8; ++k) crc ^= kTables[7 - k][(word >> 8 * k) & 0xFF];
  }
  for (; at < end; ++at) crc = (crc >> 8) ^ kTables[0][(crc ^ *at) & 0xFF];
  return crc;
}

#ifdef CRC_TARGET
CRC_TARGET inline uint32_t extend(uint64_t crc, const uint8_t* at, const uint8_t* end) {
  for (; end - at >= 8; at += 8) crc = CRC_WORD(crc, load<uint64_t>(at));
  for (; at < end; ++at) crc = CRC_BYTE(crc, *at);
  return crc;
}

CRC_TARGET std::array<uint32_t, 3> side_by_side(Bytes a, Bytes b, Bytes c) {
  size_t shared = std::min({a.size(), b.size(), c.size()}) & ~size_t{7};
  uint64_t x = kStart, y = kStart, z = kStart;
  for (size_t i = 0; i < shared; i += 8) {
    x = CRC_WORD(x, load<uint64_t>(a.begin + i));
    y = CRC_WORD(y, load<uint64_t>(b.begin + i));
    z = CRC_WORD(z, load<uint64_t>(c.begin + i));
  }
  return {finish(extend(x, a.begin + shared, a.end)), finish(extend(y, b.begin + shared, b.end)),
          finish(extend(z, c.begin + shared, c.end))};
}
#endif

}  // namespace

uint32_t masked_crc(Bytes bytes) {
#ifdef CRC_TARGET
  if (has_crc32c()) return finish(extend(kStart, bytes.begin, bytes.end));
#endif
  return finish(extend_portably(kStart, bytes.begin, bytes.end));
}

std::array<uint32_t, 3> masked_crcs(Bytes a, Bytes b, Bytes c) {
#ifdef CRC_TARGET
  if (has_crc32c()) return side_by_side(a, b, c);
#endif
  return {masked_crc(a), masked_crc(b), masked_crc(c)};
}

}  // namespace feedline
