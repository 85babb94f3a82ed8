// Growable memory that is recycled between batches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

namespace feedline {

// Uninitialised bytes, aligned to 64. Freed memory goes to a bounded pool, because faulting in
// fresh pages for every batch costs more than decoding it.
class Buffer {
 public:
  // Kernels may read or write this far past the reserved bytes.
  static constexpr size_t kSlack = 64;

  // Of all buffers, by which the tests find leaks.
  static size_t bytes_in_use();

  Buffer() = default;
  explicit Buffer(size_t bytes) { resize(bytes); }
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer();

  template <class T = uint8_t>
  T* data() const {
    return reinterpret_cast<T*>(data_);
  }
  size_t size() const { return size_; }

  void resize(size_t bytes) {
    if (bytes + kSlack > capacity_) grow(bytes);
    size_ = bytes;
  }

  // Frees it when the last copy of the pointer has gone.
  std::shared_ptr<void> share() &&;

  // Makes room for `bytes` more and returns where they go, leaving the size as it is.
  template <class T = uint8_t>
  T* room(size_t bytes) {
    if (size_ + bytes + kSlack > capacity_) grow(size_ + bytes);
    return reinterpret_cast<T*>(data_ + size_);
  }
  // Counts bytes that were written into `room`.
  void advance(size_t bytes) { size_ += bytes; }

  void append(const void* source, size_t bytes) {
    std::memcpy(room(bytes), source, bytes);
    size_ += bytes;
  }
  // Ids are mostly short, and two moves that overlap cost less than a call.
  void append_short(const void* source, size_t bytes) {
    if (bytes < 8 || bytes > 16) return bytes ? append(source, bytes) : void();
    uint8_t* out = room(bytes);
    std::memcpy(out, source, 8);
    std::memcpy(out + bytes - 8, static_cast<const char*>(source) + bytes - 8, 8);
    size_ += bytes;
  }
  template <class T>
  void push(T value) {
    append(&value, sizeof value);
  }

 private:
  void grow(size_t bytes);
  void swap(Buffer& other) noexcept {
    std::swap(block_, other.block_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  uint8_t* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  uint8_t* block_ = nullptr;
};

}  // namespace feedline
