// A small instrumentation tool. Compiled with -finstrument-functions, it counts the calls of its
// own functions and the targets of an indirect call, and adds them to the profile named by its
// argument, as a profile runtime does.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pgokit.h"

#define TOOL __attribute__((no_instrument_function))
#define BYTES(text) (const uint8_t *)(text), strlen(text)

// The program under observation.

static unsigned halve(unsigned n) { return n / 2; }
static unsigned triple(unsigned n) { return 3 * n + 1; }

unsigned collatz(unsigned n) {
  unsigned steps = 0;
  for (; n > 1; steps++) n = (n % 2 ? triple : halve)(n);
  return steps;
}

// The tool.

static struct function {
  unsigned (*address)(unsigned);
  const char *symbol;
  bool is_local;
  uint64_t calls;
  pgokit_bytes name;
} functions[] = {
    {.address = halve, .symbol = "halve", .is_local = true},
    {.address = triple, .symbol = "triple", .is_local = true},
    {.address = collatz, .symbol = "collatz"},
};
enum { FUNCTIONS = sizeof functions / sizeof *functions, TARGETS = 2 };

TOOL void __cyg_profile_func_enter(void *address, void *caller) {
  (void)caller;
  for (int i = 0; i < FUNCTIONS; i++) functions[i].calls += (void *)functions[i].address == address;
}

TOOL void __cyg_profile_func_exit(void *address, void *caller) { (void)address, (void)caller; }

TOOL static void check(pgokit_error *error) {
  if (!error) return;
  fprintf(stderr, "count_calls: %s\n", pgokit_error_text(error));
  pgokit_error_free(error);
  exit(1);
}

TOOL static pgokit_profile *profile_of_this_run(void) {
  pgokit_builder *builder;
  check(pgokit_builder_new(PGOKIT_IR, &builder));
  pgokit_value_count targets[FUNCTIONS];
  for (int i = 0; i < FUNCTIONS; i++) {
    struct function *f = &functions[i];
    check(pgokit_pgo_name(PGOKIT_IR, BYTES(f->symbol), f->is_local, BYTES("count_calls.c"), &f->name));
    check(pgokit_builder_add_function(builder, f->name.data, f->name.size, 1, &f->calls, 1));
    targets[i] = (pgokit_value_count){pgokit_guid(f->name.data, f->name.size), f->calls};
    pgokit_bytes_free(f->name);
  }
  // Only the indirect call in `collatz`, which was added last, calls the first two.
  check(pgokit_builder_add_value_site(builder, PGOKIT_CALL_TARGET, targets, TARGETS));
  pgokit_profile *profile;
  check(pgokit_builder_finish(builder, &profile, NULL));
  return profile;
}

// Takes `profile`.
TOOL static pgokit_bytes file_of(pgokit_profile *profile) {
  pgokit_bytes file, warnings;
  check(pgokit_profile_write(profile, 22, 0, &file, &warnings));
  fputs((const char *)warnings.data, stderr);
  pgokit_bytes_free(warnings);
  pgokit_profile_free(profile);
  return file;
}

TOOL static void add_earlier_runs(pgokit_merger *merger, const char *path) {
  static uint8_t earlier[1 << 16];
  FILE *in = fopen(path, "rb");
  if (!in) return;
  size_t size = fread(earlier, 1, sizeof earlier, in);
  fclose(in);
  check(pgokit_merger_add(merger, earlier, size, 1));
}

TOOL int main(int argc, char **argv) {
  if (argc != 2) return fputs("usage: count_calls PROFILE\n", stderr), 2;
  printf("%u steps\n", collatz(27));

  pgokit_merger *merger = pgokit_merger_new();
  add_earlier_runs(merger, argv[1]);
  pgokit_bytes run = file_of(profile_of_this_run());
  check(pgokit_merger_add(merger, run.data, run.size, 1));
  pgokit_bytes_free(run);
  pgokit_profile *total;
  check(pgokit_merger_finish(merger, &total, NULL));

  pgokit_bytes file = file_of(total);
  FILE *out = fopen(argv[1], "wb");
  bool is_saved = out && fwrite(file.data, 1, file.size, out) == file.size && fclose(out) == 0;
  pgokit_bytes_free(file);
  if (!is_saved) perror(argv[1]);
  return !is_saved;
}
