/* A growing list of owned strings. A zeroed struct is an empty list. */
#ifndef RANKRUN_UTIL_STRV_H
#define RANKRUN_UTIL_STRV_H

#include <stdbool.h>
#include <stddef.h>

#include "src/util/macros.h"

struct strv {
    char **items; /* ends with NULL, once there is an item */
    size_t count;
};

/* Adds an allocated string and returns it; the list will free it. */
char *strv_take(struct strv *list, char *item);
char *strv_push(struct strv *list, const char *item);
char *strv_pushf(struct strv *list, const char *format, ...) PRINTF_LIKE(2);
void strv_extend(struct strv *list, char *const *items);

/* Adds the trimmed, non-empty fields between any of the separators. */
void strv_split(struct strv *list, const char *text, const char *separators);

/* Splits as a shell does, but expands nothing. Fails on an unclosed quote. */
bool strv_split_words(struct strv *list, const char *text);

bool strv_contains(const struct strv *list, const char *item);
char *strv_join(const struct strv *list, const char *separator);

/* Sorts as people do, with 9 before 10. */
void strv_sort(struct strv *list);

/* Sorts the list, and returns a text such as "2 x 200 Gb/s, 8 x 400 Gb/s". */
char *strv_tally(struct strv *list);

void strv_clear(struct strv *list);

/* These work on lists of NAME=value. */
const char *env_get(char *const *env, const char *name);
void env_set(struct strv *env, const char *name, const char *format, ...)
    PRINTF_LIKE(3);
void env_set_default(struct strv *env, const char *name, const char *value);
void env_unset(struct strv *env, const char *name);

#endif
