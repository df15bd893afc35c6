// What a linked program shows of LLVM's profile runtime, without its code.
int __llvm_profile_runtime = 1;

#define PLACE(where) __attribute__((section(where), used))

// On Windows, the runtime finds its sections by objects that the linker sorts to their ends.
#if defined MARKERS || defined MSVC
PLACE(".lprfc$A") char before_counters;
PLACE(".lprfc$Z") char after_counters;
PLACE(".lprfb$A") char before_bitmaps;
PLACE(".lprfb$Z") char after_bitmaps;
#endif

#ifdef MSVC
PLACE(".lprfd$A") long long before_records[8];
PLACE(".lprfd$Z") long long after_records[8];
#pragma comment(linker, "/merge:.lprfd=.data")
#pragma comment(linker, "/merge:.lprfb=.data")
long long other_variables[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
#endif
