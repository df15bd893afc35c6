// What pgokit.h promises about reading, asking and editing. The argument is the testdata directory.

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "pgokit.h"

#define BYTES(text) (const uint8_t *)(text), strlen(text)

static const char *testdata;
static uint8_t file[1 << 16];

static void fails(pgokit_error *error, uint32_t kind, const char *text) {
  assert(pgokit_error_kind(error) == kind);
  assert(strstr(pgokit_error_text(error), text) && !strstr(pgokit_error_text(error), "--"));
  pgokit_error_free(error);
}

// Fills `file`, and returns its size.
static size_t read_raw(const char *name) {
  char path[4096];
  snprintf(path, sizeof path, "%s/llvm-22/%s.profraw", testdata, name);
  FILE *in = fopen(path, "rb");
  size_t size = fread(file, 1, sizeof file, in);
  assert(feof(in) && !fclose(in));
  return size;
}

static pgokit_profile *load(const char *name) {
  pgokit_profile *profile;
  assert(!pgokit_profile_parse(file, read_raw(name), NULL, &profile, NULL));
  return profile;
}

static bool is_named(pgokit_name name, const char *text) {
  return name.size == strlen(text) && !memcmp(name.data, text, name.size);
}

static void records(void) {
  pgokit_profile *profile;
  const char *text = ":csir\ng\n7\n2\n9000\n990\n$2\n1\n0xff\n1\n1\n2\n0\n2\n8:1\n64:5\n"
                     "f\n7\n1\n10\nf\n0x1000000000000007\n1\n3\n";
  assert(!pgokit_profile_parse(BYTES(text), NULL, &profile, NULL));
  assert(pgokit_profile_record_count(profile) == 3);
  pgokit_record f = pgokit_profile_record_at(profile, 0), none = pgokit_profile_record_at(profile, 3);
  assert(is_named(f.name, "f") && f.function_hash == 7 && !f.is_context_sensitive && !f.bitmap_size);
  assert(!none.profile && !none.name.data && !none.counter_count);
  assert(pgokit_profile_lookup(profile, f.name.guid, 1).is_context_sensitive);
  assert(!pgokit_profile_lookup(profile, f.name.guid, 2).profile);
  assert(!pgokit_profile_lookup_name(profile, BYTES("h"), 0).profile);

  pgokit_record g = pgokit_profile_lookup_name(profile, BYTES("g"), 0);
  assert(g.profile == profile && g.index == 2 && g.counter_count == 2 && g.counters[1] == 990);
  assert(g.bitmap_size == 2 && g.bitmap[1] == 0xff);
  assert(pgokit_record_site_count(&g, PGOKIT_MEMORY_SIZE) == 2);
  pgokit_value_site sizes = pgokit_record_site_at(&g, PGOKIT_MEMORY_SIZE, 1);
  assert(sizes.entry_count == 2 && sizes.entries[0].value == 64 && sizes.entries[0].count == 5);
  assert(!pgokit_record_site_at(&g, PGOKIT_MEMORY_SIZE, SIZE_MAX).entry_count);
  assert(!pgokit_record_site_count(&g, PGOKIT_CALL_TARGET) && !pgokit_record_site_count(&g, 9));
  assert(!pgokit_record_site_count(&none, PGOKIT_MEMORY_SIZE) && !pgokit_record_site_count(NULL, 0));

  pgokit_summary summary;
  assert(!pgokit_profile_summary(profile, &summary));
  assert(summary.records == 2 && summary.counters == 3 && summary.total_count == 10000);
  assert(summary.max_count == 9000 && summary.max_first_count == 9000 && summary.max_internal_count == 990);
  assert(summary.hot_threshold == 990 && summary.cold_threshold == 10);
  pgokit_cutoff last = summary.cutoffs[15];
  assert(last.parts_per_million == 999999 && last.min_count == 10 && last.counters == 3);
  assert(pgokit_profile_origin_at(profile, 0).form == PGOKIT_FORM_TEXT);
  pgokit_profile_free(profile);
  assert(!pgokit_profile_record_count(NULL) && !pgokit_profile_record_at(NULL, 0).profile);
}

static void facts(void) {
  pgokit_profile *profile = load("vtable");
  assert(pgokit_profile_instrumentation(profile) == PGOKIT_IR);
  pgokit_origin origin = pgokit_profile_origin_at(profile, 0);
  assert(origin.form == PGOKIT_FORM_RAW && origin.version == 10);
  assert(!pgokit_profile_origin_at(profile, 1).form);
  assert(pgokit_profile_build_id_at(profile, 0).size == 20 && !pgokit_profile_build_id_at(profile, 1).data);
  pgokit_name_table *vtables;
  assert(!pgokit_profile_vtables(profile, &vtables));
  pgokit_profile_free(profile);
  assert(is_named(pgokit_name_table_lookup(vtables, pgokit_guid(BYTES("_ZTV6Square")), 0), "_ZTV6Square"));
  pgokit_name_table_free(vtables);
}

// A copy of a profile in `mode` is written to the same bytes, and a builder without the mode refuses it.
static void copying(const char *name, uint32_t mode) {
  pgokit_profile *source = load(name), *copy;
  assert(pgokit_profile_has_mode(source, mode) && !pgokit_profile_has_mode(source, 99));
  pgokit_builder *like, *plain;
  assert(!pgokit_builder_like(source, &like) && !pgokit_builder_new(PGOKIT_IR, &plain));
  pgokit_record record;
  for (size_t i = 0; (record = pgokit_profile_record_at(source, i)).profile; i++)
    assert(!pgokit_builder_add_record(like, &record));
  fails(pgokit_builder_add_record(like, &record), PGOKIT_INVALID_INPUT, "no profile");
  record = pgokit_profile_record_at(source, 0);
  fails(pgokit_builder_add_record(plain, &record), PGOKIT_INCOMPATIBLE, "builder makes");
  fails(pgokit_builder_set_mode(plain, 99), PGOKIT_INVALID_INPUT, "mode");
  assert(!pgokit_builder_set_mode(plain, mode) && !pgokit_builder_add_record(plain, &record));
  pgokit_builder_free(plain);

  pgokit_bytes before, after;
  assert(!pgokit_builder_finish(like, &copy, NULL));
  assert(!pgokit_profile_write(source, 0, 0, &before, NULL) && !pgokit_profile_write(copy, 0, 0, &after, NULL));
  assert(before.size == after.size && !memcmp(before.data, after.data, before.size));
  pgokit_bytes_free(before);
  pgokit_bytes_free(after);
  pgokit_profile_free(source);
  pgokit_profile_free(copy);
}

static bool is_main(const pgokit_record *record, void *calls) {
  assert(record->index == (*(size_t *)calls)++ && pgokit_profile_record_count(record->profile) == 15);
  return is_named(record->name, "main");
}

static void filtering_and_merging(void) {
  pgokit_profile *profile = load("ir"), *sum;
  size_t calls = 0;
  fails(pgokit_profile_retain(profile, NULL, NULL), PGOKIT_INVALID_INPUT, "`keep`");
  fails(pgokit_profile_retain(NULL, is_main, NULL), PGOKIT_INVALID_INPUT, "`profile`");
  assert(!pgokit_profile_retain(profile, is_main, &calls));
  assert(calls == 15 && pgokit_profile_record_count(profile) == 1);

  pgokit_merger *merger = pgokit_merger_new();
  assert(!pgokit_merger_add_profile(merger, profile, 3));
  fails(pgokit_merger_add_profile(merger, profile, 0), PGOKIT_INVALID_INPUT, "weight");
  assert(!pgokit_merger_finish(merger, &sum, NULL));
  uint64_t once = pgokit_profile_record_at(profile, 0).counters[0];
  assert(once > 0 && pgokit_profile_record_at(sum, 0).counters[0] == 3 * once);
  pgokit_profile_free(profile);
  pgokit_profile_free(sum);
}

static void limits(void) {
  pgokit_limits *tight = pgokit_limits_new();
  pgokit_limits_set_max_inflated_bytes(tight, 3);
  pgokit_profile *profile = NULL;
  size_t size = read_raw("ir");
  fails(pgokit_profile_parse(file, size, tight, &profile, NULL), PGOKIT_LIMIT_EXCEEDED, "limit");
  fails(pgokit_profile_parse(file, size / 2, NULL, &profile, NULL), PGOKIT_TRUNCATED, "byte");
  fails(pgokit_profile_parse(BYTES("tests passed\n"), NULL, &profile, NULL), PGOKIT_MALFORMED, "line 1");
  assert(!profile);
  pgokit_merger *merger = pgokit_merger_with_limits(tight);
  fails(pgokit_merger_add(merger, file, size, 1), PGOKIT_LIMIT_EXCEEDED, "limit");
  pgokit_merger_free(merger);

  pgokit_name_table *table = pgokit_name_table_new(), *read_back;
  pgokit_bytes packed;
  assert(!pgokit_name_table_push(table, BYTES("main")) && !pgokit_name_table_encode(table, true, &packed));
  fails(pgokit_name_table_decode_with(packed.data, packed.size, tight, &read_back), PGOKIT_LIMIT_EXCEEDED, "limit");
  pgokit_limits_set_max_inflated_bytes(tight, 4);
  assert(!pgokit_name_table_decode_with(packed.data, packed.size, tight, &read_back));
  pgokit_bytes_free(packed);
  pgokit_name_table_free(table);
  pgokit_name_table_free(read_back);
  pgokit_limits_free(tight);
}

int main(int argc, char **argv) {
  assert(argc == 2);
  testdata = argv[1];
  records();
  facts();
  copying("cs", PGOKIT_MODE_CONTEXT_SENSITIVE);
  copying("entry-first", PGOKIT_MODE_ENTRY_FIRST);
  copying("loop-entries", PGOKIT_MODE_LOOP_ENTRIES);
  copying("block-coverage", PGOKIT_MODE_SINGLE_BYTE);
  copying("function-entry", PGOKIT_MODE_FUNCTION_ENTRY);
  copying("temporal", PGOKIT_MODE_TEMPORAL);
  filtering_and_merging();
  limits();
}
