#pragma once
#include <cstdlib>
inline double tune(const char* n, double d) {
  const char* v = std::getenv(n);
  return v ? std::atof(v) : d;
}
#define TUNE(n, d)                      \
  ([] {                                 \
    static const double v = tune(n, d); \
    return v;                           \
  }())
