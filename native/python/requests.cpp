// A request's Python lists as a record batch. PyArrow takes several times as long over them as all
// the features do. Anything out of the ordinary is left to it.
//
// Types are spelled in letters: Arrow's own for values, `+` before a list's values, `m` before a
// map's keys and values, `?` for any type, and `!` for one that is left to PyArrow.
#include <algorithm>
#include <string>

#include "core/arrow_export.h"
#include "python/bindings.h"

namespace feedline {
namespace {

using Letters = std::string_view;

// Objects of one Python type, or None, as an Arrow array.
class Objects {
 public:
  Objects(PyObject* const* objects, size_t count) : objects_(objects), count_(count) {}
  explicit Objects(const std::vector<PyObject*>& all) : Objects(all.data(), all.size()) {}

  // Adds the letters of the array's type to `found`. Returns false if an object doesn't fit it.
  bool write(Letters trained, std::string& found, ArrowArray* array) {
    constexpr size_t kMostLetters = 12;
    if (trained.empty() || trained[0] == '!' || found.size() > kMostLetters) return false;
    PyObject* const* first = std::find_if(objects_, objects_ + count_,
                                          [](PyObject* object) { return object != Py_None; });
    const bool is_blank = first == objects_ + count_;
    if (is_blank ? trained[0] == '+' : trained[0] != 'm' && PyList_CheckExact(*first)) {
      return lists(trained.substr(trained[0] == '+'), found, array);
    }
    if (is_blank ? trained[0] == 'm' : PyDict_CheckExact(*first) || PyList_CheckExact(*first)) {
      if (trained[0] == 'm') return maps(trained.substr(1), found, array);
      return trained == "?" && maps("??", found, array);
    }
    const char format = format_of(trained.find('m') == Letters::npos ? trained.back() : '?');
    found += format;
    if (format == 'U' || format == 'Z') return texts(format, array);
    if (format == 'b') return flags(array);
    if (format == 'i') return numbers<int32_t>(array);
    if (format == 'l') return numbers<int64_t>(array);
    if (format == 'f') return numbers<float>(array);
    return format == 'g' && numbers<double>(array);
  }

 private:
  char format_of(char trained) const {
    char format = 0;
    for (size_t i = 0; i < count_ && (!format || format == 'l'); ++i) {
      if (PyUnicode_CheckExact(objects_[i])) return 'U';
      if (PyBytes_CheckExact(objects_[i])) return 'Z';
      if (PyBool_Check(objects_[i])) return 'b';
      if (PyFloat_CheckExact(objects_[i])) format = 'g';
      if (PyLong_CheckExact(objects_[i])) format = 'l';
    }
    const bool suits = trained == 'f' || trained == 'g' || (trained == 'i' && format == 'l');
    return !format || suits ? trained : format;
  }

  bool lists(Letters trained, std::string& found, ArrowArray* array) {
    std::vector<PyObject*> items;
    Buffer offsets;
    offsets.push<int64_t>(0);
    for (size_t row = 0; row < count_; ++row) {
      if (!is_none(row)) {
        if (!PyList_CheckExact(objects_[row])) return false;
        PyObject** first = PySequence_Fast_ITEMS(objects_[row]);
        items.insert(items.end(), first, first + PyList_GET_SIZE(objects_[row]));
      }
      offsets.push<int64_t>(items.size());
    }
    start_array(array, count_, nulls_, 1, std::move(validity_), std::move(offsets));
    return Objects(items).write(trained, found += '+', array->children[0]);
  }

  // A map is a dict, or a list of pairs.
  static bool add_entries(PyObject* map, std::vector<PyObject*>& keys,
                          std::vector<PyObject*>& values) {
    PyObject *key, *value;
    for (Py_ssize_t at = 0; PyDict_CheckExact(map) && PyDict_Next(map, &at, &key, &value);) {
      keys.push_back(key), values.push_back(value);
    }
    if (!PyList_CheckExact(map)) return PyDict_CheckExact(map);
    for (Py_ssize_t at = 0; at < PyList_GET_SIZE(map); ++at) {
      PyObject* pair = PyList_GET_ITEM(map, at);
      if (!(PyTuple_CheckExact(pair) || PyList_CheckExact(pair)) || Py_SIZE(pair) != 2)
        return false;
      keys.push_back(PySequence_Fast_GET_ITEM(pair, 0));
      values.push_back(PySequence_Fast_GET_ITEM(pair, 1));
    }
    return true;
  }

  bool maps(Letters trained, std::string& found, ArrowArray* array) {
    std::vector<PyObject*> keys, values;
    Buffer offsets;
    offsets.push<int64_t>(0);
    for (size_t row = 0; row < count_; ++row) {
      if (!is_none(row) && !add_entries(objects_[row], keys, values)) return false;
      offsets.push<int64_t>(keys.size());
    }
    if (trained.empty() || std::count(keys.begin(), keys.end(), Py_None)) return false;
    start_array(array, count_, nulls_, 1, std::move(validity_), std::move(offsets));
    ArrowArray* entries = array->children[0];
    start_array(entries, keys.size(), 0, 2, Buffer());
    return Objects(keys).write(trained.substr(0, 1), found += 'm', entries->children[0]) &&
           Objects(values).write(trained.substr(1), found, entries->children[1]);
  }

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

  bool flags(ArrowArray* array) {
    Buffer bits(count_ / 8 + 1);
    std::memset(bits.data(), 0, bits.size());
    for (size_t i = 0; i < count_; ++i) {
      if (!is_none(i) && !PyBool_Check(objects_[i])) return false;
      bits.data()[i / 8] |= (objects_[i] == Py_True) << i % 8;
    }
    start_array(array, count_, nulls_, 0, std::move(validity_), std::move(bits));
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
        out[i] = number;
        const bool fits =
            kFloats ? number <= 1ll << 53 && number >= -(1ll << 53) : out[i] == number;
        if (overflow || !fits) return false;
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
        data.append_short(PyUnicode_1BYTE_DATA(object), PyUnicode_GET_LENGTH(object));
      } else if (format == 'U' && PyUnicode_CheckExact(object)) {
        Py_ssize_t size;
        const char* text = PyUnicode_AsUTF8AndSize(object, &size);
        if (!text) return PyErr_Clear(), false;
        data.append(text, size);
      } else if (format == 'Z' && PyBytes_CheckExact(object)) {
        data.append_short(PyBytes_AS_STRING(object), PyBytes_GET_SIZE(object));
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
// `trained` has the letters of each column's type in training, and a space after each. Returns
// None, or a record batch and such letters for its own types.
nb::object read_request(nb::list columns, int64_t rows, bool bare, nb::bytes trained) {
  Letters rest(trained.c_str(), trained.size());
  std::string all;
  DraftBatch batch;
  start_array(&batch.array, rows, 0, columns.size(), Buffer());
  for (size_t index = 0; index < columns.size(); ++index) {
    PyObject* column = PyList_GET_ITEM(columns.ptr(), index);
    ArrowArray* array = batch.array.children[index];
    const Letters own = rest.substr(0, rest.find(' '));
    rest = rest.substr(own.size() + 1);
    std::string found;
    if (!bare && PyMemoryView_Check(column)) {
      found = write_view(*PyMemoryView_GET_BUFFER(column), rows, array);
      if (!found[0]) return nb::none();
    } else if (bare ? rows != 1 : !PyList_CheckExact(column) || PyList_GET_SIZE(column) != rows) {
      return nb::none();
    } else {
      Objects objects(bare ? &column : PySequence_Fast_ITEMS(column), rows);
      if (!objects.write(own, found, array)) return nb::none();
    }
    all.append(found) += ' ';
  }
  return nb::make_tuple(batch.finish(), nb::bytes(all.data(), all.size()));
}

const Binding binding([](nb::module_& module) { module.def("read_request", read_request); });

}  // namespace
}  // namespace feedline
