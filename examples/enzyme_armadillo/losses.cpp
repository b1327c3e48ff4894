// Gradients of ordinary Armadillo code, beside finite differences.
#include <armadillo>
#include <cstdio>
#include <vector>

using namespace arma;

extern "C" void __enzyme_autodiff(void*, ...);
extern "C" int enzyme_const, enzyme_dup;

double by_solve(const mat& x, const mat& a) { return accu(square(solve(x, a))); }
double by_definite_solve(const mat& x, const mat& a) { return accu(square(solve(a, x))); }
double by_chol(const mat& x, const mat& a) { return accu(chol(a) % x); }
double by_inv(const mat& x, const mat& a) { return accu(inv(x) % inv_sympd(a)); }

double by_log_det(const mat& x, const mat&) {
  double value, sign;
  log_det(value, sign, x);
  return value;
}

double by_eig_sym(const mat& x, const mat& a) {
  vec w;
  mat v;
  eig_sym(w, v, a);
  return dot(w, w) + accu(square(v) % x);
}

double by_svd(const mat& x, const mat& a) {
  vec s;
  mat u, v;
  svd(u, s, v, x);
  return accu(s) + accu(square(u) % a);
}

double by_qr(const mat& x, const mat& a) {
  mat q, r;
  qr(q, r, x);
  return accu(q % a) + accu(r % x);
}

// The loss of a general matrix, and of a positive definite one that is made from it.
template <double (*loss)(const mat&, const mat&)>
double of_entries(const double* entries, uword n) {
  const mat x(entries, n, n);
  mat a = x * x.t();
  for (uword i = 0; i < n; ++i) a(i, i) += 1 + i;
  return loss(x, a);
}

template <double (*loss)(const mat&, const mat&)>
void check(const char* name, uword n) {
  std::vector<double> x(n * n), gradient(n * n);
  for (uword i = 0; i < n * n; ++i) x[i] = std::sin(1.7 * i * i + 0.3);
  __enzyme_autodiff((void*)of_entries<loss>, enzyme_dup, x.data(), gradient.data(), enzyme_const,
                    n);
  double error = 0, size = 0;
  for (uword i = 0; i < n * n; ++i) {
    std::vector<double> above = x, below = x;
    above[i] += 1e-6, below[i] -= 1e-6;
    const double slope =
        (of_entries<loss>(above.data(), n) - of_entries<loss>(below.data(), n)) / 2e-6;
    error += std::abs(gradient[i] - slope), size += std::abs(slope);
  }
  std::printf("%-15s n = %d: %s\n", name, int(n), error < 1e-5 * size ? "right" : "WRONG");
}

int main() {
  for (uword n : {3, 7}) {  // Armadillo keeps a small matrix inside its object
    check<by_solve>("solve", n);
    check<by_definite_solve>("definite solve", n);
    check<by_chol>("chol", n);
    check<by_inv>("inv", n);
    check<by_log_det>("log_det", n);
    check<by_eig_sym>("eig_sym", n);
    check<by_svd>("svd", n);
    check<by_qr>("qr", n);
  }
}
