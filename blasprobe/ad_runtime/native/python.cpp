// The exported functions as Python built-ins that take arrays, for blasprobe.ad alone. Through
// ctypes, finding each array's address and stride would be most of the cost of a small call.
#include "python.h"

#include <string.h>
#include <sys/types.h>

#include "entry.h"

// The few parts of Python's stable ABI (3.11) that are used, so that no header is needed to build
// the runtime. They are weak, since a C program has no Python.
#pragma GCC visibility push(default)
extern "C" {
struct PyObject;
struct Py_buffer {
  void* buf;
  PyObject* obj;
  ssize_t len, itemsize;
  int readonly, ndim;
  char* format;
  ssize_t *shape, *strides, *suboffsets;
  void* internal;
};
struct PyMethodDef {
  const char* name;
  PyObject* (*method)(PyObject* self, PyObject* const* arguments, ssize_t count);
  int flags;
  const char* doc;
};
#define WEAK __attribute__((weak))
extern WEAK PyObject* PyExc_TypeError;
extern WEAK PyObject _Py_NoneStruct;
WEAK PyObject* Py_BuildValue(const char*, ...);
WEAK void Py_DecRef(PyObject*);
WEAK PyObject* Py_NewRef(PyObject*);
WEAK void PyBuffer_Release(Py_buffer*);
WEAK PyObject* PyCFunction_NewEx(PyMethodDef*, PyObject*, PyObject*);
WEAK PyObject* PyErr_Format(PyObject*, const char*, ...);
WEAK PyObject* PyErr_Occurred();
WEAK void PyEval_RestoreThread(void*);
WEAK void* PyEval_SaveThread();
WEAK ssize_t PyLong_AsSsize_t(PyObject*);
WEAK PyObject* PyObject_CallFunction(PyObject*, const char*, ...);
WEAK int PyObject_GetBuffer(PyObject*, Py_buffer*, int);
WEAK PyObject* PyTuple_GetItem(PyObject*, ssize_t);
WEAK uint32_t PyUnicode_ReadChar(PyObject*, ssize_t);
}
#pragma GCC visibility pop

namespace blasprobe::python {
namespace {

constexpr int kFastCall = 0x80;          // METH_FASTCALL
constexpr int kStridesAndFormat = 0x1C;  // PyBUF_RECORDS_RO

bool has_type(const Py_buffer& array, const Operand& operand, char precision) {
  if (operand.kind == Kind::kIntegers) return array.itemsize == 8 && strchr("lq", *array.format);
  const bool is_complex = !operand.real && (precision == 'c' || precision == 'z');
  const char* format = precision == 's' || precision == 'c' ? "Zf" : "Zd";
  return !strcmp(array.format, format + !is_complex);
}

// Sets the stride in elements. False if BLAS cannot walk the array.
bool find_stride(const Py_buffer& array, Kind kind, Word& stride) {
  if (array.ndim != (kind == Kind::kMatrix ? 2 : 1)) return false;
  const ssize_t rows = array.shape[0], last = array.strides[array.ndim - 1];
  stride = last / array.itemsize;
  if (!array.len) {
    stride = larger<Word>(rows, 1);
    return true;
  }
  if (kind == Kind::kVector) return last % array.itemsize == 0;
  if (array.shape[1] == 1) stride = rows;  // NumPy's is then arbitrary
  const bool whole_columns = array.shape[1] == 1 || last % array.itemsize == 0;
  return whole_columns && (rows == 1 || array.strides[0] == array.itemsize);
}

// One call's C arguments. The arrays stay alive, and in place, for as long as it does.
class Arguments {
 public:
  ~Arguments() {
    while (held_) PyBuffer_Release(&arrays_[--held_]);
  }

  // False, with a Python exception set, if `given` does not suit the operand.
  bool add(const Function& function, const Operand& operand, PyObject* given) {
    Word* word = words + used_;
    const bool has_stride = operand.kind == Kind::kVector || operand.kind == Kind::kMatrix;
    used_ += 1 + has_stride;
    if (operand.kind == Kind::kFlag || operand.kind == Kind::kSize) {
      *word = operand.kind == Kind::kFlag ? PyUnicode_ReadChar(given, 0) : PyLong_AsSsize_t(given);
      return !PyErr_Occurred();
    }
    if (given == &_Py_NoneStruct) return true;
    Py_buffer& array = arrays_[held_];
    if (PyObject_GetBuffer(given, &array, kStridesAndFormat)) return false;
    ++held_;
    *word = reinterpret_cast<Word>(array.buf);
    const bool typed =
        operand.kind == Kind::kOpaque || has_type(array, operand, function.precision);
    if (typed && (!has_stride || find_stride(array, operand.kind, word[1]))) return true;
    const char* fault = typed ? "layout" : "type";
    return PyErr_Format(PyExc_TypeError, "%s: %s has the wrong %s", function.symbol, operand.name,
                        fault);
  }

  Word words[kMostWords] = {};  // what is not given is null, or zero

 private:
  Py_buffer arrays_[kMostWords];
  int used_ = 0, held_ = 0;
};

// `self` holds the function's position in kFunctions, and what to call with a bad status.
PyObject* call_function(PyObject* self, PyObject* const* given, ssize_t count) {
  const Function& function = kFunctions[PyLong_AsSsize_t(PyTuple_GetItem(self, 0))];
  if (count != function.count) {
    return PyErr_Format(PyExc_TypeError, "%s takes %d arguments", function.symbol, function.count);
  }
  Arguments arguments;
  for (int i = 0; i < count; ++i) {
    if (!arguments.add(function, function.operands[i], given[i])) return nullptr;
  }
  void* thread = PyEval_SaveThread();
  const int status = function.call(arguments.words);
  PyEval_RestoreThread(thread);
  if (!status) return Py_NewRef(&_Py_NoneStruct);
  return PyObject_CallFunction(PyTuple_GetItem(self, 1), "i", status);
}

PyMethodDef method = {"rule", call_function, kFastCall, nullptr};

}  // namespace
}  // namespace blasprobe::python

// The built-in for an exported symbol, or None. It passes any status but OK to `report`.
extern "C" __attribute__((visibility("default"))) PyObject* blasprobe_ad_python_function(
    const char* symbol, PyObject* report) {
  using namespace blasprobe::python;
  for (int i = 0; i < kFunctionCount; ++i) {
    if (strcmp(kFunctions[i].symbol, symbol)) continue;
    PyObject* self = Py_BuildValue("iO", i, report);
    PyObject* function = self ? PyCFunction_NewEx(&method, self, nullptr) : nullptr;
    Py_DecRef(self);
    return function;
  }
  return Py_NewRef(&_Py_NoneStruct);
}

// What the Python package of release 0.1.0 calls. It then reports this cause, and does not crash.
extern "C" __attribute__((visibility("default"))) int blasprobe_ad_call_numpy(const char*) {
  blasprobe::Check check;
  check.fail("this runtime needs a later blasprobe in Python", BLASPROBE_AD_UNAVAILABLE);
  return check.status();
}
