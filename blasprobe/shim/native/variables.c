/* On Windows and macOS, holds a program to the variables under which its backend was proven.
   settings.h.j2 has the tables. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define strcasecmp _stricmp
#define DEFAULT(name, value) \
  if (!getenv(name)) _putenv(name "=" value);
#else
#define DEFAULT(name, value) setenv(name, value, 0);
#endif

/* By this, a later run knows the file for its own. */
static const char *volatile generated = MARK;

static void require_value(const char *name, const char *wanted, const char *if_unset) {
  const char *value = getenv(name);
  if (!strcasecmp(value && *value ? value : if_unset, wanted)) return;
  fprintf(stderr, "blasprobe: %s is %s, and changes the ABI of %s: set it to %s\n", name,
          value && *value ? value : "unset", BACKEND_ID, wanted);
  exit(127);
}

#ifndef _WIN32
__attribute__((constructor))
#endif
static void
start(void) {
  (void)generated;
  DEFAULTS
#define REQUIRE(name, wanted, if_unset) require_value(name, wanted, if_unset);
  REQUIRED
}

/* Both of Windows's C libraries call what this section lists, ahead of C++'s constructors. */
#ifdef _MSC_VER
#pragma section(".CRT$XCT", read)
__declspec(allocate(".CRT$XCT")) __declspec(selectany) void (*blasprobe_start)(void) = start;
#pragma comment(linker, "/include:blasprobe_start")
#elif defined(_WIN32)
__attribute__((section(".CRT$XCT"), used)) static void (*starter)(void) = start;
#endif
