// Turns a magnetic field, by gradient ascent, until a spin's ground state is the one we want.
#include <array>
#include <cstdio>

#include "model.h"

extern int enzyme_const, enzyme_dup;
template <class... Arguments>
void __enzyme_autodiff(Arguments...);

int main() {
  const double target[4] = {0.6, 0, 0, 0.8};
  std::array<double, 3> field = {1, 0, 0};
  for (int step = 0; step <= 20; ++step) {
    std::array<double, 3> gradient = {};
    __enzyme_autodiff(overlap, enzyme_dup, field.data(), gradient.data(), enzyme_const, target);
    if (step % 10 == 0) {
      std::printf("step %2d: overlap %.4f, gradient (%.4f, %.4f, %.4f)\n", step,
                  overlap(field.data(), target), gradient[0], gradient[1], gradient[2]);
    }
    for (int i = 0; i < 3; ++i) field[i] += gradient[i];
  }
}
