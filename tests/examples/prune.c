// Lists a profile's hot functions with their call targets, and saves it without the named functions.
//
// usage: prune INPUT OUTPUT [NAME...]

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pgokit.h"

#define NAME(record) (int)(record).name.size, (const char *)(record).name.data

static void check(pgokit_error *error, const char *path) {
  if (!error) return;
  fprintf(stderr, "prune: %s: %s\n", path, pgokit_error_text(error));
  pgokit_error_free(error);
  exit(1);
}

// Takes `warnings`.
static void warn(pgokit_bytes warnings) {
  fputs((const char *)warnings.data, stderr);
  pgokit_bytes_free(warnings);
}

static pgokit_profile *load(const char *path) {
  FILE *in = fopen(path, "rb");
  long size = in && fseek(in, 0, SEEK_END) == 0 ? ftell(in) : -1;
  uint8_t *file = size < 0 ? NULL : malloc((size_t)size + 1);
  if (!file || fseek(in, 0, SEEK_SET) || fread(file, 1, size, in) != (size_t)size) perror(path), exit(1);
  fclose(in);

  pgokit_profile *profile;
  pgokit_bytes warnings;
  check(pgokit_profile_parse(file, size, NULL, &profile, &warnings), path);
  warn(warnings);
  free(file);
  return profile;
}

static void list_calls(const pgokit_record *caller) {
  for (size_t i = 0; i < pgokit_record_site_count(caller, PGOKIT_CALL_TARGET); i++) {
    pgokit_value_site site = pgokit_record_site_at(caller, PGOKIT_CALL_TARGET, i);
    for (size_t j = 0; j < site.entry_count; j++) {
      pgokit_record target = pgokit_profile_lookup(caller->profile, site.entries[j].value, 0);
      if (target.profile) printf("  calls %.*s: %" PRIu64 "\n", NAME(target), site.entries[j].count);
      else printf("  calls an unknown function: %" PRIu64 "\n", site.entries[j].count);
    }
  }
}

static void list_hot_functions(const pgokit_profile *profile, uint64_t threshold) {
  for (size_t i = 0; i < pgokit_profile_record_count(profile); i++) {
    pgokit_record record = pgokit_profile_record_at(profile, i);
    uint64_t hottest = 0;
    for (size_t j = 0; j < record.counter_count; j++)
      if (record.counters[j] > hottest) hottest = record.counters[j];
    if (record.is_context_sensitive || hottest == 0 || hottest < threshold) continue;
    printf("%.*s: %" PRIu64 "\n", NAME(record), hottest);
    list_calls(&record);
  }
}

// `names` is a list that ends with a null pointer.
static bool is_not_among(const pgokit_record *record, void *names) {
  for (char **name = names; *name; name++)
    if (strlen(*name) == record->name.size && !memcmp(*name, record->name.data, record->name.size)) return false;
  return true;
}

static void save(const pgokit_profile *profile, const char *path) {
  // With an `llvm` of 0, this is a version that the compiler behind the profile reads.
  pgokit_bytes file, warnings;
  check(pgokit_profile_write(profile, 0, 0, &file, &warnings), path);
  warn(warnings);
  FILE *out = fopen(path, "wb");
  if (!out || fwrite(file.data, 1, file.size, out) != file.size || fclose(out)) perror(path), exit(1);
  pgokit_bytes_free(file);
}

int main(int argc, char **argv) {
  if (argc < 3) return fputs("prune: give INPUT OUTPUT [NAME...]\n", stderr), 1;
  pgokit_profile *profile = load(argv[1]);
  pgokit_summary summary;
  check(pgokit_profile_summary(profile, &summary), argv[1]);
  list_hot_functions(profile, summary.hot_threshold);

  for (char **name = argv + 3; *name; name++)
    if (!pgokit_profile_lookup_name(profile, (const uint8_t *)*name, strlen(*name), 0).profile)
      return fprintf(stderr, "prune: %s has no function %s\n", argv[1], *name), 1;
  check(pgokit_profile_retain(profile, is_not_among, argv + 3), argv[1]);
  save(profile, argv[2]);
  pgokit_profile_free(profile);
}
