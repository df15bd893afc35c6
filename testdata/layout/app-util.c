extern long errors;

static long scale(long value) { return value * errors; }

void report(void) { errors = scale(errors + 1); }

void unused_5(void) { __asm__ volatile(".rept 4096\nnop\n.endr"); }

long mix(long value) { return value ^ value >> 3; }
