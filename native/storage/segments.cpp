#include "storage/segments.h"

#include <algorithm>

namespace feedline {

void Segments::read(int64_t offset, uint8_t* out, size_t size) {
  std::lock_guard lock(mutex_);
  const int64_t end = offset + size;
  auto next = std::partition_point(segments_.begin(), segments_.end(),
                                   [&](const Segment& one) { return one.stop <= offset; });
  for (int64_t at = offset, stop; at < end; at = stop) {
    const bool is_planned = next != segments_.end() && next->start <= at;
    stop = std::min(end, is_planned ? next->stop : next == segments_.end() ? end : next->start);
    if (out && is_planned && next->unused > 0) {
      if (!next->bytes) next->bytes = take_(next - segments_.begin());
      std::memcpy(out + (at - offset), next->bytes.get() + (at - next->start), stop - at);
    } else if (out) {
      std::memcpy(out + (at - offset), request_(at, stop).get(), stop - at);
    }
    if (!is_planned) continue;
    if ((next->unused -= stop - at) <= 0) next->bytes = nullptr;
    ++next;
  }
}

}  // namespace feedline
