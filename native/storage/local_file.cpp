#include "storage/local_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

namespace feedline {

LocalFile::~LocalFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

LocalFile::Read LocalFile::read_unchecked(int64_t offset, uint8_t* out, size_t size) {
  constexpr size_t kMostAtOnce = 1 << 30;
  for (int none = -1; descriptor_ < 0;) {
    const int opened = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
    if (opened < 0 && errno != EINTR) return {errno};
    if (opened >= 0 && !descriptor_.compare_exchange_strong(none, opened)) close(opened);
  }
  size_t count = 0;
  while (count < size) {
    const ssize_t more =
        pread(descriptor_, out + count, std::min(size - count, kMostAtOnce), offset + count);
    if (more == 0) break;
    if (more < 0 && errno != EINTR) return {errno};
    count += std::max<ssize_t>(more, 0);
  }
  return {0, count};
}

LocalFile::Read LocalFile::read(int64_t offset, uint8_t* out, size_t size) {
  const Read done = read_unchecked(offset, out, size);
  if (done.error) return done;
  struct stat status;
  if (stat(path_.c_str(), &status) != 0 && (errno != ENOENT || fstat(descriptor_, &status) != 0)) {
    return {errno};
  }
  auto nanoseconds = [](timespec time) {
    return int64_t(uint64_t(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
  };
  return {0,
          done.count,
          status.st_size,
          nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim),
          status.st_ino};
}

}  // namespace feedline
