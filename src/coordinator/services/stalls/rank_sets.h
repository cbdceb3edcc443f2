/* Sorts ranks into sets by a text, and names a set as in "ranks 0-1,3". */
#ifndef RANKRUN_COORDINATOR_STALLS_RANK_SETS_H
#define RANKRUN_COORDINATOR_STALLS_RANK_SETS_H

#include <uthash.h>

#include "src/util/strv.h"

/* A pointer to the first set stands for all of them, and NULL for none. */
struct rank_set {
    char *key;
    int size, first_rank;
    struct strv ranks, nodes;
    UT_hash_handle hh;
};

/*
 * Add the ranks in rising order. The node may be NULL. The second function
 * first finds or makes the set with that key.
 */
void rank_set_add(struct rank_set *set, int rank, const char *node);
struct rank_set *rank_sets_add(struct rank_set **sets, const char *key,
                               int rank, const char *node);

/* Puts the smallest first. */
void rank_sets_sort(struct rank_set **sets);
void rank_sets_clear(struct rank_set **sets);

/* The caller frees these. A long list is cut short. */
char *rank_set_ranges(const struct rank_set *set);
char *rank_set_describe(const struct rank_set *set, bool with_nodes);

/* The same from lists that are folded already. nodes may be empty. */
char *ranks_describe(int count, const char *ranks, const char *nodes);

#endif
