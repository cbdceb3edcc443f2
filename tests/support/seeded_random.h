/*
 * Random numbers from a seed. They are the same on every machine, so that a
 * failure can be replayed.
 */
#ifndef RANKRUN_TESTS_SUPPORT_SEEDED_RANDOM_H
#define RANKRUN_TESTS_SUPPORT_SEEDED_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

#include "src/util/macros.h"

void seeded_seed(uint64_t seed);

/* Both ends are included. */
int seeded_between(int least, int most);
bool seeded_one_in(int count);

#define SEEDED_PICK(array) \
    ((array)[seeded_between(0, (int)COUNT_OF(array) - 1)])

/*
 * Returns a copy with a few random edits, some of which insert one of the
 * words.
 */
char *seeded_mutate(const char *text, const char *const *words, int word_count);

#endif
