// A host that has its own libm and another Rust library, and saves its profile wherever a runtime may.

#define _POSIX_C_SOURCE 200809L

#include <assert.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pgokit.h"

// From the other library: whether it caught a panic of its own.
bool other_catches_a_panic(void);

static void save(void *place) {
  pgokit_name_table *table = pgokit_name_table_new(), *read_back;
  pgokit_bytes packed, file;
  assert(!pgokit_name_table_push(table, (const uint8_t *)"main", 4));
  assert(!pgokit_name_table_encode(table, true, &packed));
  assert(!pgokit_name_table_decode(packed.data, packed.size, &read_back));
  pgokit_profile *profile;
  assert(!pgokit_profile_parse((const uint8_t *)"f\n1\n1\n5\n", 8, NULL, &profile, NULL));
  assert(!pgokit_profile_write(profile, 22, 0, &file, NULL));
  printf("%s\n", (const char *)place);
  fflush(stdout);
}

static void at_exit(void) { save("atexit"); }

__attribute__((destructor)) static void at_unload(void) { save("destructor"); }

static void *in_thread(void *key) {
  save("thread");
  pthread_setspecific(*(pthread_key_t *)key, "thread's end");
  return NULL;
}

int main(void) {
  volatile double minus = -1, zero = 0;
  errno = 0;
  assert(isnan(sqrt(minus)) && errno == EDOM);
  errno = 0;
  assert(isnan(fmod(minus, zero)) && errno == EDOM);
  assert(other_catches_a_panic());
  save("main");

  pthread_key_t key;
  pthread_t thread;
  assert(!pthread_key_create(&key, save));
  assert(!pthread_create(&thread, NULL, in_thread, &key) && !pthread_join(thread, NULL));

  if (fork() == 0) alarm(20), save("child"), _exit(0);
  int status;
  assert(wait(&status) > 0 && status == 0);
  atexit(at_exit);
}
