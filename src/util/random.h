/* Random values from the kernel, which are fit for secrets. */
#ifndef RANKRUN_UTIL_RANDOM_H
#define RANKRUN_UTIL_RANDOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

uint32_t random_u32(void);

/* Fills text with size - 1 hexadecimal digits and a NUL. */
void random_hex(char *text, size_t size);

/* The same, but it fails rather than exit, as the SPANK plugin needs. */
bool random_try_hex(char *text, size_t size);

#endif
