// The compression and the checksums of pages.
#pragma once

#include "core/buffer.h"
#include "parquet/footer.h"

namespace feedline {

// Zstandard's functions, from whoever has that library.
struct ZstdLibrary {
  void* (*create_context)();
  size_t (*free_context)(void*);
  size_t (*decompress)(void*, void* out, size_t out_size, const void* stored, size_t stored_size);
};

// To be called once, before any page is read.
void use_zstd(ZstdLibrary library);

bool has_codec(int64_t codec);

// Gives exactly `size` bytes, or throws `Malformed`. Both sides need `Buffer::kSlack` more.
void decompress(int64_t codec, Bytes stored, uint8_t* out, size_t size);

// The one of zlib, which is not that of TFRecord.
uint32_t crc32(Bytes bytes);

}  // namespace feedline
