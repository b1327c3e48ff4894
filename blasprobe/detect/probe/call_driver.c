/* Makes the calls that it reads from stdin, in the format of calls.py, and prints the answers.
 * finder.c is generated, and names each function that the linker must find. */
#define _GNU_SOURCE
#define __USE_MINGW_ANSI_STDIO 1 /* a DLL may export a printf, for another stdout */
#include <stdlib.h>
#include <string.h>

#include "finder.c"
#include "harness.h"
#include "modules.h"
#include "pairs.h"

enum { BUFFER_SIZE = 16384, BYTES_SHOWN = 256, SLOTS = 18 };
typedef void *slot;
#define SIX slot, slot, slot, slot, slot, slot
#define CALL(type)                                                                               \
  ((type(*)(SIX, SIX, SIX))function)(s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8], s[9], \
                                     s[10], s[11], s[12], s[13], s[14], s[15], s[16], s[17])

static void *find(const char *wanted) {
  void *linked = blasprobe_find(wanted);
  return linked ? linked : global_function(wanted);
}

static void show(const void *data, size_t size) {
  putchar(' ');
  for (size_t i = 0; i < size; i++) printf("%02x", ((const unsigned char *)data)[i]);
}

static size_t shown_length(const char *text) {
  size_t length = 0;
  while (text && length < BYTES_SHOWN && text[length]) length++;
  return length;
}

static int digit(char hexadecimal) { return hexadecimal - (hexadecimal < 'a' ? '0' : 'a' - 10); }

/* Not strtok, whose place a backend may lose. Empty at the end of the line. */
static char *next_word(char **rest) {
  char *word = *rest + strspn(*rest, " \r\n");
  *rest = word + strcspn(word, " \r\n");
  if (**rest) *(*rest)++ = 0;
  return word;
}

static void answer(void *function, char returns, slot *s) {
  double_pair number = {0};
  float_pair narrow = {0};
  const char *text = NULL;
  int integer = 0;
  if (returns == 'f')
    number.real = CALL(float);
  else if (returns == 'd')
    number.real = CALL(double);
  else if (returns == 'z')
    number = CALL(double_pair);
  else if (returns == 'c')
    narrow = CALL(float_pair);
  else if (returns == 't')
    text = CALL(const char *);
  else
    integer = CALL(int);

  REPORT("answer");
  if (returns == 't')
    show(text, shown_length(text));
  else if (returns == 'i')
    show(&integer, sizeof integer);
  else if (returns == 'c')
    show(&narrow, sizeof narrow);
  else
    show(&number, sizeof number);
  const char *owner = file_of(function);
  show(owner, strlen(owner));
}

ENTRY int main(void) {
  static char line[8192];
  forbid_core_dumps();
  REPORT("loaded 00\n");
  while (fflush(stdout), fgets(line, sizeof line, stdin)) {
    char *rest = line, *word;
    void *function = find(next_word(&rest));
    char returns = *next_word(&rest);
    slot slots[SLOTS] = {0};
    int is_buffer[SLOTS], count = 0;
    for (; *(word = next_word(&rest)); count++) {
      is_buffer[count] = *word++ == 'x';
      slots[count] = is_buffer[count] ? calloc(1, BUFFER_SIZE) : (slot)strtoull(word, NULL, 10);
      for (size_t i = 0; is_buffer[count] && word[2 * i]; i++)
        ((unsigned char *)slots[count])[i] = digit(word[2 * i]) << 4 | digit(word[2 * i + 1]);
    }
    if (!function) {
      REPORT("missing\n");
      continue;
    }
    answer(function, returns, slots);
    for (int i = 0; i < count; i++) show(slots[i], is_buffer[i] ? BYTES_SHOWN : 0);
    putchar('\n');
  }
  return 0;
}
