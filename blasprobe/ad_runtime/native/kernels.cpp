// The only file that knows the Fortran ABI: integer width, hidden lengths, returned values.
#include "kernels.h"

#include "backend.h"
#include "binding.h"

namespace blasprobe {

const Int kLargestInt = sizeof(FortranInt) == sizeof(Int) ? INT64_MAX : INT32_MAX;

namespace {

// Fortran takes everything by address.
template <class Value>
struct Argument {
  Value value;
  const void* address() const { return &value; }
};
template <>
struct Argument<Int> {
  Argument(Int wide) : value(static_cast<FortranInt>(wide)) {}
  FortranInt value;
  const void* address() const { return &value; }
};
template <class Target>
struct Argument<Target*> {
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
  return routine(Argument<Values>{values}.address()..., 1, 1, 1, 1);
}

template <class T, class... Values>
Real<T> call_for_real(Kernel kernel, Values... values) {
  if constexpr (kFloatReturnedAsDouble) return call<T, double>(kernel, values...);
  return call<T, Real<T>>(kernel, values...);
}

// BLAS takes a vector by its lowest address.
template <class T>
T* base(const Vector<T>& x) {
  return x.inc < 0 && x.size ? &x[x.size - 1] : x.data;
}

template <class T>
char trans(const Matrix<T>& a) {
  return a.conjugated ? 'C' : a.transposed ? 'T' : 'N';
}

template <class T>
char diag(const Matrix<T>& a) {
  return a.diagonal == Diagonal::kNone ? 'U' : 'N';
}

template <class T>
bool hermitian(const Matrix<T>& a) {
  return a.diagonal == Diagonal::kReal;
}

// The answer to a workspace query, which single precision may have rounded down.
template <class T>
Int length_from(T answer) {
  return static_cast<Int>(real(answer) * (1.0 + kEpsilon<T>)) + 1;
}

// Runs a routine twice: to ask how much workspace it wants, and with that much.
template <class T, class Routine>
Status with_workspace(Routine routine, Int extra = 0) {
  T answer = 0;
  routine(&answer, Int{-1});
  const Int length = length_from(answer) + extra;
  if (length <= 0 || length > kLargestInt) return BLASPROBE_AD_TOO_LARGE;
  WORKSPACE(T, work, length, 1);
  routine(work.data, length);
  return kOk;
}

template <class From, class To>
void convert(Int n, const From* from, To* to) {
  for (Int i = 0; i < n; ++i) to[i] = static_cast<To>(from[i]);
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
void Kernels<T>::potrf(M a, Int& info) {
  FortranInt code = 0;
  call<T>(kPotrf, a.uplo, a.rows, a.data, a.ld, &code);
  info = code;
}

template <class T>
void Kernels<T>::potrs(M a, M b) {
  FortranInt code = 0;
  call<T>(kPotrs, a.uplo, a.rows, b.cols, a.data, a.ld, b.data, b.ld, &code);
}

template <class T>
void Kernels<T>::trtrs(M a, M b, Int& info) {
  FortranInt code = 0;
  call<T>(kTrtrs, a.uplo, trans(a), diag(a), a.rows, b.cols, a.data, a.ld, b.data, b.ld, &code);
  info = code;
}

template <class T>
Status Kernels<T>::getrf(M a, Int* ipiv, Int& info) {
  WORKSPACE(FortranInt, pivots, smaller(a.rows, a.cols), 1);
  FortranInt code = 0;
  call<T>(kGetrf, a.rows, a.cols, a.data, a.ld, pivots.data, &code);
  convert(pivots.rows, pivots.data, ipiv);
  info = code;
  return kOk;
}

template <class T>
Status Kernels<T>::getrs(M lu, const Int* ipiv, M b) {
  WORKSPACE(FortranInt, pivots, lu.rows, 1);
  convert(pivots.rows, ipiv, pivots.data);
  FortranInt code = 0;
  call<T>(kGetrs, trans(lu), lu.rows, b.cols, lu.data, lu.ld, pivots.data, b.data, b.ld, &code);
  return kOk;
}

template <class T>
Status Kernels<T>::gesv(M a, Int* ipiv, M b, Int& info) {
  WORKSPACE(FortranInt, pivots, a.rows, 1);
  FortranInt code = 0;
  call<T>(kGesv, a.rows, b.cols, a.data, a.ld, pivots.data, b.data, b.ld, &code);
  convert(pivots.rows, pivots.data, ipiv);
  info = code;
  return kOk;
}

template <class T>
Status Kernels<T>::getri(M lu, const Int* ipiv, Int& info) {
  WORKSPACE(FortranInt, pivots, lu.rows, 1);
  convert(pivots.rows, ipiv, pivots.data);
  return with_workspace<T>([&](T* work, Int length) {
    FortranInt code = 0;
    call<T>(kGetri, lu.rows, lu.data, lu.ld, pivots.data, work, length, &code);
    info = code;
  });
}

template <class T>
Status Kernels<T>::geqrf(M a, T* tau) {
  return with_workspace<T>([&](T* work, Int length) {
    FortranInt code = 0;
    call<T>(kGeqrf, a.rows, a.cols, a.data, a.ld, tau, work, length, &code);
  });
}

template <class T>
Status Kernels<T>::ungqr(M q, const T* tau) {
  return with_workspace<T>([&](T* work, Int length) {
    FortranInt code = 0;
    call<T>(kUngqr, q.rows, q.cols, q.cols, q.data, q.ld, tau, work, length, &code);
  });
}

template <class T>
Status Kernels<T>::heev(Kernel which, char jobz, M a, Real<T>* w, Int& info) {
  const Int n = a.rows;
  const bool divided = which == kHeevd;
  const Int squares = divided && jobz == 'V' ? 2 * n * n : 0;
  const Int reals = squares + 6 * n + 1, integers = 5 * n + 3;
  if (reals > kLargestInt) return BLASPROBE_AD_TOO_LARGE;  // the query itself would overflow
  WORKSPACE(Real<T>, rwork, kComplex<T> ? reals : 0, 1);
  WORKSPACE(FortranInt, iwork, integers, 1);
  auto routine = [&](T* work, Int length) {
    FortranInt code = 0;
    auto with = [&](auto... more) {
      call<T>(which, jobz, a.uplo, n, a.data, a.ld, w, work, length, more..., &code);
    };
    if constexpr (kComplex<T>) {
      divided ? with(rwork.data, reals, iwork.data, integers) : with(rwork.data);
    } else {
      divided ? with(iwork.data, integers) : with();
    }
    info = code;
  };
  // The complex heevd asks for too little to apply its reflectors in blocks of 64.
  return with_workspace<T>(routine, kComplex<T> && squares ? 64 * (n + 65) : 0);
}

template <class T>
Status Kernels<T>::gesdd(char jobz, M a, Real<T>* s, M u, M vt, Int& info) {
  const Int k = smaller(a.rows, a.cols), longer = larger(a.rows, a.cols);
  const Int reals = k * (jobz == 'N' ? 7 : larger(5 * k + 7, 2 * longer + 2 * k + 1));
  if ((kComplex<T> || jobz == 'N' ? reals : k * (4 * k + 7)) > kLargestInt) {
    return BLASPROBE_AD_TOO_LARGE;
  }
  WORKSPACE(Real<T>, rwork, kComplex<T> ? reals : 0, 1);
  WORKSPACE(FortranInt, iwork, 8 * k, 1);
  return with_workspace<T>([&](T* work, Int length) {
    FortranInt code = 0;
    auto with = [&](auto... more) {
      call<T>(kGesdd, jobz, a.rows, a.cols, a.data, a.ld, s, u.data, larger<Int>(u.ld, 1), vt.data,
              larger<Int>(vt.ld, 1), work, length, more..., iwork.data, &code);
    };
    kComplex<T> ? with(rwork.data) : with();
    info = code;
  });
}

INSTANTIATE(Kernels);

}  // namespace blasprobe
