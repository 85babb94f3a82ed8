// A request's Python lists as a record batch. PyArrow takes several times as long over them as all
// the features do. Anything out of the ordinary is left to it.
#include <string>

#include "core/arrow_export.h"
#include "python/bindings.h"

namespace feedline {
namespace {

// Ids are mostly short, and two moves that overlap cost less than a call.
inline void append_short(Buffer& data, const void* text, size_t size) {
  if (size < 8 || size > 16) return data.append(text, size);
  uint8_t* out = data.room(size);
  std::memcpy(out, text, 8);
  std::memcpy(out + size - 8, static_cast<const char*>(text) + size - 8, 8);
  data.advance(size);
}

// Objects of one Python type, or None, as an Arrow array.
class Values {
 public:
  // Arrow's letter for the type. `trained` is that of training, or 0.
  static char format_of(PyObject* const* objects, size_t count, char trained) {
    char format = 0;
    for (size_t i = 0; i < count && (!format || format == 'l'); ++i) {
      if (PyUnicode_CheckExact(objects[i])) return 'U';
      if (PyBytes_CheckExact(objects[i])) return 'Z';
      if (PyFloat_CheckExact(objects[i])) format = 'g';
      if (PyLong_CheckExact(objects[i])) format = 'l';
    }
    return !format || trained == 'f' || trained == 'g' ? trained : format;
  }

  // Returns false if an object doesn't fit the format.
  static bool write(char format, PyObject* const* objects, size_t count, ArrowArray* array) {
    Values values(objects, count);
    if (format == 'U' || format == 'Z') return values.texts(format, array);
    if (format == 'l') return values.numbers<int64_t>(array);
    if (format == 'f') return values.numbers<float>(array);
    return format == 'g' && values.numbers<double>(array);
  }

  static bool write_lists(char& format, PyObject* const* rows, size_t count, ArrowArray* array) {
    Values lists(rows, count);
    std::vector<PyObject*> items;
    Buffer offsets;
    offsets.push<int64_t>(0);
    for (size_t row = 0; row < count; ++row) {
      if (!lists.is_none(row)) {
        if (!PyList_CheckExact(rows[row])) return false;
        PyObject** first = PySequence_Fast_ITEMS(rows[row]);
        items.insert(items.end(), first, first + PyList_GET_SIZE(rows[row]));
      }
      offsets.push<int64_t>(items.size());
    }
    start_array(array, count, lists.nulls_, 1, std::move(lists.validity_), std::move(offsets));
    format = format_of(items.data(), items.size(), format);
    return write(format, items.data(), items.size(), array->children[0]);
  }

 private:
  Values(PyObject* const* objects, size_t count) : objects_(objects), count_(count) {}

  void prefetch_after(size_t i) const {
    constexpr size_t kAhead = 24;
    if (i + kAhead < count_) __builtin_prefetch(objects_[i + kAhead]);
  }

  bool is_none(size_t i) {
    if (objects_[i] != Py_None) return false;
    if (!nulls_++) {
      validity_.resize(count_ / 8 + 1);
      std::memset(validity_.data(), 0xFF, validity_.size());
    }
    validity_.data()[i / 8] &= ~(1 << i % 8);
    return true;
  }

  template <class Number>
  bool numbers(ArrowArray* array) {
    Buffer data(count_ * sizeof(Number));
    Number* out = data.data<Number>();
    constexpr bool kFloats = std::is_floating_point_v<Number>;
    for (size_t i = 0; i < count_; ++i) {
      prefetch_after(i);
      if (kFloats && PyFloat_CheckExact(objects_[i])) {
        out[i] = PyFloat_AS_DOUBLE(objects_[i]);
      } else if (PyLong_CheckExact(objects_[i])) {
        int overflow;
        const int64_t number = PyLong_AsLongLongAndOverflow(objects_[i], &overflow);
        if (overflow || (kFloats && (number > 1ll << 53 || number < -(1ll << 53)))) return false;
        out[i] = number;
      } else if (is_none(i)) {
        out[i] = 0;
      } else {
        return false;
      }
    }
    start_array(array, count_, nulls_, 0, std::move(validity_), std::move(data));
    return true;
  }

  bool texts(char format, ArrowArray* array) {
    Buffer offsets((count_ + 1) * sizeof(int64_t)), data;
    data.room(count_ * 16);
    offsets.data<int64_t>()[0] = 0;
    for (size_t i = 0; i < count_; ++i) {
      PyObject* object = objects_[i];
      prefetch_after(i);
      if (format == 'U' && PyUnicode_CheckExact(object) && PyUnicode_IS_COMPACT_ASCII(object)) {
        append_short(data, PyUnicode_1BYTE_DATA(object), PyUnicode_GET_LENGTH(object));
      } else if (format == 'U' && PyUnicode_CheckExact(object)) {
        Py_ssize_t size;
        const char* text = PyUnicode_AsUTF8AndSize(object, &size);
        if (!text) return PyErr_Clear(), false;
        data.append(text, size);
      } else if (format == 'Z' && PyBytes_CheckExact(object)) {
        append_short(data, PyBytes_AS_STRING(object), PyBytes_GET_SIZE(object));
      } else if (!is_none(i)) {
        return false;
      }
      offsets.data<int64_t>()[i + 1] = data.size();
    }
    start_array(array, count_, nulls_, 0, std::move(validity_), std::move(offsets),
                std::move(data));
    return true;
  }

  PyObject* const* objects_;
  size_t count_;
  Buffer validity_;
  int64_t nulls_ = 0;
};

// Copies a view of a NumPy array. Returns its format, or 0.
char write_view(const Py_buffer& view, int64_t rows, ArrowArray* array) {
  if (view.ndim != 1 || view.shape[0] != rows || !PyBuffer_IsContiguous(&view, 'C')) return 0;
  const std::string type = view.format + std::to_string(view.itemsize);
  Buffer data;
  data.append(view.buf, view.len);
  start_array(array, rows, 0, 0, Buffer(), std::move(data));
  return type == "f4" ? 'f' : type == "d8" ? 'g' : type == "i4" ? 'i' : type == "l8" ? 'l' : 0;
}

// Each column is a list or a memoryview of `rows` values, or with `bare` the one value itself.
// Returns None, or the capsule of a record batch and two letters for each column: '+' if it holds
// lists, and the format of its values. `trained` has the same letters for the types of training.
nb::object read_request(nb::list columns, int64_t rows, bool bare, nb::bytes trained) {
  std::string formats(trained.c_str(), trained.size());
  if (formats.size() != 2 * columns.size()) throw std::invalid_argument("two letters a column");
  auto [batch, capsule] = new_arrow_array();
  start_array(batch, rows, 0, columns.size(), Buffer());
  for (size_t index = 0; index < columns.size(); ++index) {
    PyObject* column = PyList_GET_ITEM(columns.ptr(), index);
    char &nesting = formats[2 * index], &format = formats[2 * index + 1];
    ArrowArray* array = batch->children[index];
    if (!bare && PyMemoryView_Check(column)) {
      nesting = ' ';
      if (!(format = write_view(*PyMemoryView_GET_BUFFER(column), rows, array))) return nb::none();
      continue;
    }
    if (bare ? rows != 1 : !PyList_CheckExact(column) || PyList_GET_SIZE(column) != rows) {
      return nb::none();
    }
    PyObject* const* objects = bare ? &column : PySequence_Fast_ITEMS(column);
    int64_t first = 0;
    while (first < rows && objects[first] == Py_None) ++first;
    if (first < rows) nesting = PyList_CheckExact(objects[first]) ? '+' : ' ';
    if (nesting != '+') format = Values::format_of(objects, rows, format);
    if (!(nesting == '+' ? Values::write_lists(format, objects, rows, array)
                         : Values::write(format, objects, rows, array))) {
      return nb::none();
    }
  }
  return nb::make_tuple(capsule, nb::bytes(formats.data(), formats.size()));
}

const Binding binding([](nb::module_& module) { module.def("read_request", read_request); });

}  // namespace
}  // namespace feedline
