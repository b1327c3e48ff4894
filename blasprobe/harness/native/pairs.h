/* These return as complex numbers do, which not every compiler has. */
#pragma once

typedef struct {
  float real, imaginary;
} float_pair;
typedef struct {
  double real, imaginary;
} double_pair;
