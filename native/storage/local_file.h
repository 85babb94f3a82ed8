// A file on this machine, read in calls that each also say whether it has changed.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace feedline {

// Several threads may use one at once.
class LocalFile {
 public:
  struct Read {
    int error = 0;  // An errno.
    size_t count = 0;
    // Of what is at the path once the bytes have been read; of the file itself if nothing is.
    int64_t size = 0, modified = 0, changed = 0;
    uint64_t inode = 0;
  };

  explicit LocalFile(std::string path) : path_(std::move(path)) {}
  LocalFile(const LocalFile&) = delete;
  ~LocalFile();

  // Opens it on first need. It reads fewer bytes only at the file's end.
  Read read(int64_t offset, uint8_t* out, size_t size);
  // The same without the signs, which an empty `read` gives for all the calls before it.
  Read read_unchecked(int64_t offset, uint8_t* out, size_t size);

 private:
  std::string path_;
  std::atomic<int> descriptor_{-1};
};

}  // namespace feedline
