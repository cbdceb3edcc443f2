#include "tests/support/seeded_random.h"

#include <stdlib.h>
#include <string.h>

#include "src/util/xalloc.h"

#define MAX_EDITS 3
#define EDIT_MAX_BYTES 12

static uint64_t state;

void seeded_seed(uint64_t seed)
{
    state = seed;
}

/* SplitMix64, under which neighbouring seeds are unrelated. */
static uint64_t next(void)
{
    uint64_t bits = state += 0x9e3779b97f4a7c15;

    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

int seeded_between(int least, int most)
{
    return least + (int)(next() % ((uint64_t)most - least + 1));
}

bool seeded_one_in(int count)
{
    return seeded_between(1, count) == 1;
}

static char *edit_once(const char *text, const char *word)
{
    int length = (int)strlen(text);
    int at = seeded_between(0, length);
    int span = seeded_between(0, MIN(length - at, EDIT_MAX_BYTES));

    switch (seeded_between(0, 4)) {
    case 0:
        return xasprintf("%.*s%s", at, text, text + at + span);
    case 1:
        return xasprintf("%.*s%s", at + span, text, text + at);
    case 2:
        return xasprintf("%.*s%c%s", at, text, seeded_between(1, UINT8_MAX),
                         text + MIN(at + 1, length));
    case 3:
        return xasprintf("%.*s%s%s", at, text, word, text + at + span);
    default:
        return xasprintf("%.*s%s%s", at, text, word, text + at);
    }
}

char *seeded_mutate(const char *text, const char *const *words, int word_count)
{
    char *mutant = xstrdup(text);

    for (int edits = seeded_between(1, MAX_EDITS); edits > 0; edits--) {
        char *before = mutant;

        mutant = edit_once(before, words[seeded_between(0, word_count - 1)]);
        free(before);
    }
    return mutant;
}
