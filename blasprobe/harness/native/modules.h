/* The loader's functions, under one set of names for every system. */
#pragma once

#ifdef _WIN32
/* Declared here, since windows.h takes longer to compile than all the rest. */
#define KERNEL __declspec(dllimport)
KERNEL unsigned __stdcall SetErrorMode(unsigned);
KERNEL unsigned long __stdcall GetLastError(void);
KERNEL void *__stdcall LoadLibraryA(const char *);
KERNEL void *__stdcall GetProcAddress(void *, const char *);
KERNEL int __stdcall GetModuleHandleExW(unsigned long, const void *, void **);
KERNEL unsigned long __stdcall GetModuleFileNameW(void *, unsigned short *, unsigned long);
KERNEL int __stdcall WideCharToMultiByte(unsigned, unsigned long, const unsigned short *, int,
                                         char *, int, const char *, int *);

static inline void *global_function(const char *name) { return 0; }

/* The file that holds this address, in UTF-8. Empty if that is unknown. */
static inline const char *file_of(void *address) {
  enum { BY_ADDRESS_AND_UNCOUNTED = 6, UTF8 = 65001, LONGEST = 4096 };
  static unsigned short wide[LONGEST];
  static char name[3 * LONGEST];
  void *module;
  int known = GetModuleHandleExW(BY_ADDRESS_AND_UNCOUNTED, address, &module) &&
              GetModuleFileNameW(module, wide, LONGEST) &&
              WideCharToMultiByte(UTF8, 0, wide, -1, name, sizeof name, 0, 0);
  return known ? name : "";
}
#else
#include <dlfcn.h>

#ifdef __ELF__
/* Weak, so that a driver adds no library of its own to the link line under test. */
#pragma weak dladdr
#pragma weak dlsym
#endif

static inline void *global_function(const char *name) {
  return dlsym ? dlsym(RTLD_DEFAULT, name) : 0;
}

static inline const char *file_of(void *address) {
  Dl_info place;
  return dladdr && dladdr(address, &place) && place.dli_fname ? place.dli_fname : "";
}
#endif
