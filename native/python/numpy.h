// NumPy arrays over native memory. Made through NumPy's C interface, they take a tenth of the time
// that the buffer protocol does, and a batch may have hundreds.
#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "core/column.h"

namespace feedline {

namespace nb = nanobind;

// A writable array that keeps `memory`.
nb::object numpy_array(std::shared_ptr<const void> memory, nb::handle dtype,
                       const std::vector<intptr_t>& shape);

nb::handle numpy_type(Storage of_numbers);

// Hands a buffer to NumPy, which then owns it.
template <class T>
nb::object to_numpy(Buffer buffer) {
  const intptr_t size = buffer.size() / sizeof(T);
  return numpy_array(shared<T>(std::move(buffer)), numpy_type(storage_of<T>()), {size});
}

}  // namespace feedline
