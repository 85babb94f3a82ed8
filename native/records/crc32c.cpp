#include "records/crc32c.h"

#include <algorithm>
#include <array>

#include "core/cpu.h"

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

// One checksum under way. What is left of its bytes is whole words.
struct Lane {
  const uint8_t *at, *end;
  uint64_t crc;
  uint32_t* result;

  size_t left() const { return end - at; }
};

CRC_TARGET inline Lane start_lane(Bytes bytes, uint32_t* result) {
  if (bytes.size() < 8)
    return {bytes.end, bytes.end, extend(kStart, bytes.begin, bytes.end), result};
  // The odd bytes go first, after zeros, which leave a state of 0 alone. A loop would mispredict.
  const int odd = (bytes.size() - 1) % 8 + 1;
  const uint64_t first = (load<uint64_t>(bytes.begin) ^ kStart) << (64 - 8 * odd);
  const uint64_t unused_start = uint64_t{kStart} >> 4 * odd >> 4 * odd;
  return {bytes.begin + odd, bytes.end, CRC_WORD(0, first) ^ unused_start, result};
}

// The instruction takes three cycles, and can start in each. A lane that ends takes the next input.
CRC_TARGET void in_three_lanes(const std::vector<Bytes>& inputs, uint32_t* results) {
  constexpr size_t kAhead = 6, kMostPrefetched = 4096;
  size_t next = 0;
  auto start = [&]() CRC_TARGET {
    const Bytes coming = inputs[std::min(next + kAhead, inputs.size() - 1)];
    prefetch(coming.begin, std::min(coming.size(), kMostPrefetched));
    ++next;
    return start_lane(inputs[next - 1], results + next - 1);
  };
  Lane a = start(), b = start(), c = start();
  while (true) {
    const size_t shared = std::min({a.left(), b.left(), c.left()});
    for (size_t i = 0; i < shared; i += 8) {
      a.crc = CRC_WORD(a.crc, load<uint64_t>(a.at + i));
      b.crc = CRC_WORD(b.crc, load<uint64_t>(b.at + i));
      c.crc = CRC_WORD(c.crc, load<uint64_t>(c.at + i));
    }
    a.at += shared, b.at += shared, c.at += shared;
    if (next == inputs.size()) break;
    if (a.left()) std::swap(a, b.left() ? c : b);
    *a.result = finish(a.crc);
    a = start();
  }
  for (const Lane& lane : {a, b, c}) *lane.result = finish(extend(lane.crc, lane.at, lane.end));
}
#endif

}  // namespace

uint32_t masked_crc(Bytes bytes) {
#ifdef CRC_TARGET
  if (has_crc32c()) return finish(extend(kStart, bytes.begin, bytes.end));
#endif
  return finish(extend_portably(kStart, bytes.begin, bytes.end));
}

std::vector<uint32_t> masked_crcs(const std::vector<Bytes>& inputs) {
  std::vector<uint32_t> results(inputs.size());
#ifdef CRC_TARGET
  if (has_crc32c() && inputs.size() >= 3) {
    in_three_lanes(inputs, results.data());
    return results;
  }
#endif
  std::transform(inputs.begin(), inputs.end(), results.begin(), masked_crc);
  return results;
}

}  // namespace feedline
