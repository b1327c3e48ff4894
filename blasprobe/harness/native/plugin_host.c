/* Usage: plugin_host PLUGIN [SONAME...]
 * Opens a library as Python opens a module, moves the named dependencies to the global scope, and
 * runs the library's main. It brings no library of its own that could hide a need. */
#define _GNU_SOURCE
#include <stdio.h>

#include "modules.h"

int main(int count, char **words) {
#ifdef _WIN32
  SetErrorMode(0x8003); /* no dialogs */
  void *plugin = LoadLibraryA(words[1]);
  void *run = plugin ? GetProcAddress(plugin, "main") : NULL;
  if (!run) return fprintf(stderr, "Windows gives error %lu\n", GetLastError()), 127;
#else
  void *plugin = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
  void *run = plugin ? dlsym(plugin, "main") : NULL;
  if (!run) return fprintf(stderr, "%s\n", dlerror()), 127;
  for (int i = 2; i < count; i++) dlopen(words[i], RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
#endif
  return ((int (*)(void))run)();
}
