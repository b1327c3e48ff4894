// The only file that knows the Fortran ABI: integer width, hidden lengths, returned values.
#include "kernels.h"

#include "backend_abi.h"
#include "binding.h"
#include "fortran.h"

namespace blasprobe {

const Int kLargestInt = sizeof(FortranInt) == sizeof(Int) ? INT64_MAX : INT32_MAX;

namespace {

// Fortran takes everything by address.
template <class Value>
struct FortranValue {
  Value value;
  const void* address() const { return &value; }
};
template <>
struct FortranValue<Int> {
  FortranValue(Int wide) : value(static_cast<FortranInt>(wide)) {}
  FortranInt value;
  const void* address() const { return &value; }
};
template <class Target>
struct FortranValue<Target*> {
  Target* value;
  const void* address() const { return value; }
};

template <class>
using Address = const void*;

// The four ones are the hidden lengths of up to four flags. A routine with fewer ignores the rest.
template <class T, class Result = void, class... Values>
Result call(Kernel kernel, Values... values) {
  using Routine = Result (*)(Address<Values>..., size_t, size_t, size_t, size_t);
  auto routine = reinterpret_cast<Routine>(bindings[kernel][Traits<T>::kPrecision].address);
  return routine(FortranValue<Values>{values}.address()..., 1, 1, 1, 1);
}

template <class T, class... Values>
Real<T> call_for_real(Kernel kernel, Values... values) {
  if constexpr (kFloatReturnedAsDouble) return call<T, double>(kernel, values...);
  return call<T, Real<T>>(kernel, values...);
}

template <class T>
bool hermitian(const Matrix<T>& a) {
  return a.diagonal == Diagonal::kReal;
}

constexpr int kMostWords = 20, kMostAddresses = 28;

Int size_of(Word::Element element) {
  constexpr Int sizes[] = {4, 8, 8, 16, sizeof(FortranInt)};
  return sizes[element];
}

// A word's value as Fortran has it, or the answer to a workspace query.
union Cell {
  char letter;
  FortranInt number;
  float floats[2];
  double doubles[2];
};

// Single precision may have rounded it down.
Int length_from(const Cell& answer, Word::Element element) {
  if (element == Word::kInteger) return larger<Int>(answer.number, 1);
  return 1 + (element % 2 ? answer.doubles[0] : answer.floats[0] * (1.0 + __FLT_EPSILON__));
}

// After the arguments come the flags' lengths. A routine ignores whatever is beyond its last.
template <class Result>
Result invoke(void (*routine)(), const Word* words, int count, void* const* places, Cell* cells) {
  const void* a[kMostAddresses];
  int used = 0;
  for (int i = 0; i < count; ++i) {
    const Word::Kind kind = words[i].kind;
    if (kind != Word::kAbsent) a[used++] = places[i];
    if (kind == Word::kStrided || kind == Word::kWork) a[used++] = &cells[i];
  }
  const bool is_short = used <= 8;
  while (used < (is_short ? 12 : kMostAddresses)) a[used++] = reinterpret_cast<void*>(1);
  auto with = [=](auto... given) {
    return reinterpret_cast<Result (*)(decltype(given)...)>(routine)(given...);
  };
#define FOUR(i) a[i], a[i + 1], a[i + 2], a[i + 3]
  if (is_short) return with(FOUR(0), FOUR(4), FOUR(8));
  return with(FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16), FOUR(20), FOUR(24));
}

}  // namespace

// Both calls are harmless under either convention.
bool has_same_abi(void (*dcopy)(), void (*zdotc)()) {
  using Routine = void (*)(const void*, const void*, const void*, void*, const void*, const void*);
  const Int three_or_negative = 3 - (Int{1} << 32), one = 1, zero[2] = {};
  double from[3] = {1, 1, 1}, to[3] = {};
  reinterpret_cast<Routine>(dcopy)(&three_or_negative, from, &one, to, &one, nullptr);
  if ((to[0] == 0) != (sizeof(FortranInt) == sizeof(Int))) return false;
  Int result_or_negative[2] = {-1, -1};
  reinterpret_cast<Routine>(zdotc)(result_or_negative, zero, zero, to, zero, zero);
  return (result_or_negative[0] == 0) == kComplexReturnedByArgument;
}

template <class T>
T Kernels<T>::dot(Kernel which, V x, V y) {
  if constexpr (!kComplex<T>) {
    return call_for_real<T>(which, x.size, base(x), x.inc, base(y), y.inc);
  } else if constexpr (kComplexReturnedByArgument) {
    T result = 0;
    call<T>(which, &result, x.size, base(x), x.inc, base(y), y.inc);
    return result;
  } else {
    return call<T, T>(which, x.size, base(x), x.inc, base(y), y.inc);
  }
}

template <class T>
Real<T> Kernels<T>::nrm2(V x) {
  return call_for_real<T>(kNrm2, x.size, base(x), larger(x.inc, -x.inc));
}

template <class T>
Real<T> Kernels<T>::asum(V x) {
  // The real routine gives the same sum, and some releases of the complex one miscount the tail.
  const bool has_real = bindings[kAsum][Traits<Real<T>>::kPrecision].address;
  if (kComplex<T> && has_real && x.inc == 1 && x.size <= kLargestInt / 2) {
    return call_for_real<Real<T>>(kAsum, 2 * x.size, x.data, x.inc);
  }
  return call_for_real<T>(kAsum, x.size, x.data, x.inc);
}

template <class T>
void Kernels<T>::axpy(T alpha, V x, V y) {
  call<T>(kAxpy, x.size, alpha, base(x), x.inc, base(y), y.inc);
}

// A routine that takes a real factor reads the first half of a complex one.
template <class T>
void Kernels<T>::scal(Kernel which, T alpha, V x) {
  call<T>(which, x.size, alpha, x.data, x.inc);
}

template <class T>
void Kernels<T>::copy(V x, V y) {
  call<T>(kCopy, x.size, base(x), x.inc, base(y), y.inc);
}

template <class T>
void Kernels<T>::gemv(T alpha, M a, V x, T beta, V y) {
  call<T>(kGemv, trans(a), a.rows, a.cols, alpha, a.data, a.ld, base(x), x.inc, beta, base(y),
          y.inc);
}

template <class T>
void Kernels<T>::ger(Kernel which, T alpha, V x, V y, M a) {
  call<T>(which, a.rows, a.cols, alpha, base(x), x.inc, base(y), y.inc, a.data, a.ld);
}

template <class T>
void Kernels<T>::hemv(T alpha, M a, V x, T beta, V y) {
  call<T>(kHemv, a.uplo, a.rows, alpha, a.data, a.ld, base(x), x.inc, beta, base(y), y.inc);
}

template <class T>
void Kernels<T>::triangular(Kernel which, M a, V x) {
  call<T>(which, a.uplo, trans(a), diag(a), a.rows, a.data, a.ld, base(x), x.inc);
}

template <class T>
void Kernels<T>::gemm(T alpha, M a, M b, T beta, M c) {
  call<T>(kGemm, trans(a), trans(b), c.rows, c.cols, a.width(), alpha, a.data, a.ld, b.data, b.ld,
          beta, c.data, c.ld);
}

template <class T>
void Kernels<T>::symm(char side, T alpha, M a, M b, T beta, M c) {
  call<T>(hermitian(a) ? kHemm : kSymm, side, a.uplo, c.rows, c.cols, alpha, a.data, a.ld, b.data,
          b.ld, beta, c.data, c.ld);
}

template <class T>
void Kernels<T>::rank_k(T alpha, M a, T beta, M c) {
  call<T>(hermitian(c) ? kHerk : kSyrk, c.uplo, trans(a), c.rows, a.width(), alpha, a.data, a.ld,
          beta, c.data, c.ld);
}

template <class T>
void Kernels<T>::rank_2k(T alpha, M a, M b, T beta, M c) {
  call<T>(hermitian(c) ? kHer2k : kSyr2k, c.uplo, trans(a), c.rows, a.width(), alpha, a.data, a.ld,
          b.data, b.ld, beta, c.data, c.ld);
}

template <class T>
void Kernels<T>::triangular(Kernel which, char side, T alpha, M a, M b) {
  call<T>(which, side, a.uplo, trans(a), diag(a), b.rows, b.cols, alpha, a.data, a.ld, b.data,
          b.ld);
}

template <class T>
Status Kernels<T>::getrf(M a, Int* ipiv, Int& info) {
  const Int k = smaller(a.rows, a.cols);
  WORKSPACE(FortranInt, pivots, k, 1);
  FortranInt answer = 0;
  call<T>(kGetrf, a.rows, a.cols, a.data, larger<Int>(a.ld, 1), pivots.data, &answer);
  for (Int i = 0; i < k; ++i) ipiv[i] = pivots(i, 0);
  return info = answer, kOk;
}

template <class T>
Status Kernels<T>::getrs(M lu, const Int* ipiv, M b) {
  WORKSPACE(FortranInt, pivots, lu.rows, 1);
  FortranInt info;
  for (Int i = 0; i < lu.rows; ++i) pivots(i, 0) = ipiv[i];
  call<T>(kGetrs, trans(lu), lu.rows, b.cols, lu.data, larger<Int>(lu.ld, 1), pivots.data, b.data,
          larger<Int>(b.ld, 1), &info);
  return kOk;
}

template <class T>
void Kernels<T>::hetd2(M a, Real<T>* d, Real<T>* e, T* tau) {
  FortranInt info;
  call<T>(kHetd2, a.uplo, a.rows, a.data, a.ld, d, e, tau, &info);
}

template <class T>
Int Kernels<T>::steqr(Real<T>* d, Real<T>* e, M z, Real<T>* work) {
  FortranInt info = 0;
  call<T>(kSteqr, 'V', z.rows, d, e, z.data, z.ld, work, &info);
  return info;
}

template <class T>
void Kernels<T>::gebd2(M a, Real<T>* d, Real<T>* e, T* tauq, T* taup, T* work) {
  FortranInt info;
  call<T>(kGebd2, a.rows, a.cols, a.data, a.ld, d, e, tauq, taup, work, &info);
}

template <class T>
Int Kernels<T>::bdsqr(Real<T>* d, Real<T>* e, M vt, M u, Real<T>* work) {
  const Int n = u.rows;
  FortranInt info = 0;
  call<T>(kBdsqr, 'U', n, n, n, Int{0}, d, e, vt.data, vt.ld, u.data, u.ld, u.data, u.ld, work,
          &info);
  return info;
}

Status call_fortran(Kernel kernel, int precision, const Word* words, int count,
                    const Extras& extras) {
  const auto routine = bindings[kernel][precision].address;
  Cell cells[kMostWords], answers[kMostWords];
  void* places[kMostWords];
  Int lengths[kMostWords], bytes = 0;
  bool asks = false;
  for (int i = 0; i < count; ++i) {
    const Word& word = words[i];
    places[i] = word.kind == Word::kLetter || word.kind == Word::kNumber ? &cells[i] : word.data;
    if (word.kind == Word::kLetter) {
      cells[i].letter = word.number;
    } else {
      cells[i].number = word.kind == Word::kWork ? -1 : word.number;
    }
    if (word.kind >= Word::kIntegersIn) places[i] = &(answers[i] = {});
    asks |= word.kind >= Word::kScratch && !word.number;
  }
  if (asks) invoke<void>(routine, words, count, places, cells);
  auto padded = [&](int i) { return (lengths[i] * size_of(words[i].element) + 63) / 64 * 64; };
  for (int i = 0; i < count; ++i) {
    const Word& word = words[i];
    if (word.kind < Word::kIntegersIn) continue;
    const bool asked = word.kind >= Word::kScratch && !word.number;
    lengths[i] = asked ? length_from(answers[i], word.element) + extras.more_work : word.number;
    if (lengths[i] < 0 || lengths[i] > smaller(kLargestInt, Int{1} << 56)) {
      return BLASPROBE_AD_TOO_LARGE;
    }
    cells[i].number = lengths[i];
    bytes += padded(i);
  }
  alignas(kAlignment) char small[8192];
  void* const memory = bytes > Int(sizeof small) ? allocate(bytes, 1, 1) : small;
  if (!memory) return BLASPROBE_AD_NO_MEMORY;
  char* next = aligned(memory);
  for (int i = 0; i < count; ++i) {
    if (words[i].kind < Word::kIntegersIn) continue;
    places[i] = next, next += padded(i);
    for (Int j = 0; words[i].kind <= Word::kIntegersOut && j < lengths[i]; ++j) {
      static_cast<FortranInt*>(places[i])[j] =
          words[i].kind == Word::kIntegersIn ? static_cast<Int*>(words[i].data)[j] : 0;
    }
  }
  if (!extras.result) {
    invoke<void>(routine, words, count, places, cells);
  } else if (precision % 2 || kFloatReturnedAsDouble) {
    *extras.result = invoke<double>(routine, words, count, places, cells);
  } else {
    *extras.result = invoke<float>(routine, words, count, places, cells);
  }
  for (int i = 0; i < count; ++i) {
    for (Int j = 0; words[i].kind == Word::kIntegersOut && j < lengths[i]; ++j) {
      static_cast<Int*>(words[i].data)[j] = static_cast<FortranInt*>(places[i])[j];
    }
  }
  if (extras.before_freeing) extras.before_freeing(places, extras.context);
  if (memory != small) free(memory);
  return kOk;
}

INSTANTIATE(Kernels);

}  // namespace blasprobe
