// Preloaded, it counts the allocations that code between two addresses makes.
#include <stddef.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

static size_t first, last, count;

#define NOTE_CALLER ((size_t)__builtin_return_address(0) - first < last - first ? ++count : 0)

void watch_mallocs(size_t from, size_t to) { first = from, last = to; }
size_t counted_mallocs(void) { return count; }

void *malloc(size_t bytes) { return NOTE_CALLER, __libc_malloc(bytes); }
void *calloc(size_t items, size_t bytes) { return NOTE_CALLER, __libc_calloc(items, bytes); }
void *realloc(void *old, size_t bytes) { return NOTE_CALLER, __libc_realloc(old, bytes); }
