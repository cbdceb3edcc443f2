/* The input is a list in Slurm's notation, and then names between blanks. */
#include <string.h>

#include "src/slurm/hostlist.h"
#include "src/util/str.h"
#include "tests/fuzz/fuzz.h"

static void require_round_trip(const struct strv *names)
{
    char *folded = hostlist_fold(names);
    struct strv again = {0};

    REQUIRE(hostlist_expand(folded, &again) && again.count == names->count);
    for (size_t i = 0; i < names->count; i++)
        REQUIRE(streq(names->items[i], again.items[i]));
    strv_clear(&again);
    free(folded);
}

void fuzz_hostlist(const char *input, size_t size)
{
    struct strv names = {0};

    if (hostlist_expand(input, &names)) {
        bool has_stems = true;

        REQUIRE(names.count <= HOSTLIST_MAX_NAMES);
        for (size_t i = 0; i < names.count; i++) {
            const char *name = names.items[i];

            REQUIRE(*name && !strpbrk(name, "[],"));
            has_stems &= name[strspn(name, "0123456789")] != '\0';
        }
        /* Plain numbers are ranks, which fold without brackets. */
        if (has_stems)
            require_round_trip(&names);
    }
    strv_clear(&names);

    strv_split(&names, input, " ");
    free(hostlist_fold(&names));
    strv_clear(&names);
}
