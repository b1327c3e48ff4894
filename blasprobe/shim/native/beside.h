/* On macOS, finds a library's function whose name the program has taken for an adapter.
   It includes no header, since a cross compiler may have none. */
typedef struct {
  const char *file;
  void *rest[3];
} place;
int dladdr(const void *, place *);
void *dlopen(const char *, int);
void *dlsym(void *, const char *);
enum { LAZILY = 1 };

static void *bind_beside(void **slot, void (*neighbour)(void), const char *name) {
  void *found = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
  if (found) return found;
  place known;
  void *library = dladdr((void *)neighbour, &known) ? dlopen(known.file, LAZILY) : 0;
  if (!library || !(found = dlsym(library, name))) __builtin_trap();
  __atomic_store_n(slot, found, __ATOMIC_RELEASE);
  return found;
}
