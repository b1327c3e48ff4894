/* A spin in a magnetic field. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* The probability of finding the ground state along `target`, two complex numbers. */
double overlap(const double field[3], const double target[4]);

#ifdef __cplusplus
}
#endif
