// What pgokit.h promises about name tables, bad arguments and ownership.

#include <assert.h>
#include <string.h>

#include "pgokit.h"

#define BYTES(text) (const uint8_t *)(text), strlen(text)

static void fails(pgokit_error *error, uint32_t kind, const char *text) {
  assert(pgokit_error_kind(error) == kind);
  assert(strstr(pgokit_error_text(error), text));
  pgokit_error_free(error);
}

static void name_tables(void) {
  pgokit_name_table *table = pgokit_name_table_new(), *read_back = NULL;
  assert(!pgokit_name_table_push(table, BYTES("main")));
  assert(!pgokit_name_table_push(table, BYTES("a.c;f")));
  fails(pgokit_name_table_push(table, NULL, 0), PGOKIT_INVALID_INPUT, "empty");
  fails(pgokit_name_table_push(table, NULL, 3), PGOKIT_INVALID_INPUT, "`name` is null");

  pgokit_bytes plain, packed;
  assert(!pgokit_name_table_encode(table, false, &plain));
  assert(plain.size == 12 && !memcmp(plain.data, "\012\000main\001a.c;f", 13));
  fails(pgokit_name_table_decode(plain.data, 7, &read_back), PGOKIT_TRUNCATED, "byte 0x2");
  assert(!read_back);

  assert(!pgokit_name_table_encode(table, true, &packed));
  assert(packed.data[1] != 0);
  assert(!pgokit_name_table_decode(packed.data, packed.size, &read_back));
  pgokit_bytes_free(packed);
  assert(pgokit_name_table_at(read_back, 0).guid == 0xdb956436e78dd5fa);
  assert(!pgokit_name_table_at(read_back, 2).data);
  pgokit_name found = pgokit_name_table_lookup(read_back, pgokit_guid(BYTES("a.c;f")), 0);
  assert(found.size == 5 && !memcmp(found.data, "a.c;f", 5));
  assert(!pgokit_name_table_lookup(read_back, found.guid, 1).data);

  pgokit_bytes_free(plain);
  pgokit_name_table_free(table);
  pgokit_name_table_free(read_back);
}

static void building(void) {
  pgokit_builder *builder;
  fails(pgokit_builder_new(9, &builder), PGOKIT_INVALID_INPUT, "instrumentation");
  assert(!pgokit_builder_new(PGOKIT_IR, &builder));
  fails(pgokit_builder_set_bitmap(builder, BYTES("x")), PGOKIT_INVALID_INPUT, "function first");
  assert(!pgokit_builder_add_function(builder, BYTES("idle"), 7, (uint64_t[]){0}, 1));
  assert(!pgokit_builder_add_function(builder, BYTES("f"), 7, (uint64_t[]){5}, 1));
  assert(!pgokit_builder_set_bitmap(builder, BYTES("\x21")));
  assert(!pgokit_builder_add_vtable(builder, BYTES("_ZTV1A")));
  pgokit_value_count seen = {pgokit_guid(BYTES("_ZTV1A")), 5};
  fails(pgokit_builder_add_value_site(builder, 3, &seen, 1), PGOKIT_INVALID_INPUT, "kind");
  assert(!pgokit_builder_add_value_site(builder, PGOKIT_VTABLE, &seen, 1));
  pgokit_profile *profile;
  assert(!pgokit_builder_finish(builder, &profile, NULL));

  pgokit_bytes file, warnings;
  uint32_t flags = PGOKIT_WRITE_TEXT | PGOKIT_WRITE_SPARSE | PGOKIT_WRITE_VTABLE_NAMES;
  assert(!pgokit_profile_write(profile, 0, flags, &file, NULL));
  const char *text = (const char *)file.data;
  assert(strstr(text, "0x21") && strstr(text, "_ZTV1A:5") && !strstr(text, "idle"));
  pgokit_bytes_free(file);

  fails(pgokit_profile_write(profile, 16, 0, &file, NULL), PGOKIT_INCOMPATIBLE, "MC/DC");
  fails(pgokit_profile_write(profile, 99, 0, &file, NULL), PGOKIT_UNSUPPORTED, "99");
  fails(pgokit_profile_write(profile, 0, 16, &file, NULL), PGOKIT_INVALID_INPUT, "flags");
  fails(pgokit_profile_write(profile, 0, 0, NULL, &warnings), PGOKIT_INVALID_INPUT, "`file`");
  assert(!pgokit_profile_write(profile, 16, PGOKIT_WRITE_LOSSY, &file, &warnings));
  assert(strstr((const char *)warnings.data, "dropped"));
  pgokit_bytes_free(file);
  pgokit_bytes_free(warnings);
  pgokit_profile_free(profile);
}

static void merging(void) {
  pgokit_merger *merger = pgokit_merger_new();
  assert(!pgokit_merger_add(merger, BYTES("f\n7\n1\n10\n"), 3));
  fails(pgokit_merger_add(merger, BYTES("f\n7\n1\nten\n"), 1), PGOKIT_MALFORMED, "line 4");
  assert(!pgokit_merger_add(merger, BYTES("f\n7\n2\n1\n1\n"), 1));
  fails(pgokit_merger_add(merger, BYTES("f\n7\n1\n10\n"), 0), PGOKIT_INVALID_INPUT, "weight");
  pgokit_profile *profile;
  pgokit_bytes file, warnings;
  assert(!pgokit_merger_finish(merger, &profile, &warnings));
  assert(strstr((const char *)warnings.data, "input 2: function `f`"));
  assert(!pgokit_profile_write(profile, 0, PGOKIT_WRITE_TEXT, &file, NULL));
  assert(strstr((const char *)file.data, "\n30\n"));
  pgokit_bytes_free(file);
  pgokit_bytes_free(warnings);
  pgokit_profile_free(profile);

  // The merger is taken although the call fails; valgrind would see a leak otherwise.
  fails(pgokit_merger_finish(pgokit_merger_new(), NULL, NULL), PGOKIT_INVALID_INPUT, "`profile`");
}

int main(void) {
  name_tables();
  building();
  merging();
  assert(pgokit_error_kind(NULL) == PGOKIT_OK);
  pgokit_error_free(NULL);
  pgokit_builder_free(NULL);
  pgokit_merger_free(NULL);
  pgokit_bytes_free((pgokit_bytes){NULL, 0});
}
