// Runs a file of SQL, one statement a line, and prints a hash of the results.
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static unsigned long hash;

static int hash_row(void *unused, int columns, char **values, char **names) {
  for (int i = 0; i < columns; i++)
    for (char *p = values[i]; p && *p; p++) hash = hash * 31 + *p;
  return 0;
}

int main(int argc, char **argv) {
  FILE *file = fopen(argv[1], "r");
  char *line = malloc(4096), *error;
  sqlite3 *database;
  sqlite3_open(":memory:", &database);
  while (fgets(line, 4096, file))
    if (sqlite3_exec(database, line, hash_row, 0, &error)) {
      fprintf(stderr, "%s: %s\n", line, error);
      return 1;
    }
  sqlite3_close(database);
  printf("%lx\n", hash);
}
