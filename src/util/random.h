#ifndef RANKRUN_UTIL_RANDOM_H
#define RANKRUN_UTIL_RANDOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These draw from the kernel, so they are fit for secrets. */
uint32_t random_u32(void);

/* Fills text with size - 1 hexadecimal digits and a NUL. */
void random_hex(char *text, size_t size);

/* The same, for a guest in another's process: it fails rather than exit. */
bool random_try_hex(char *text, size_t size);

#endif
