/* Works out which nodes are at fault, from the pairs that have failed a test.
 */
#ifndef RANKRUN_LAUNCHER_CHECK_WORKER_BLAME_H
#define RANKRUN_LAUNCHER_CHECK_WORKER_BLAME_H

#include <stddef.h>

struct failed_pair {
    int low, high;       /* ranks; they are equal for a test within a node */
    const char *problem; /* it must outlive the list */
};

/* A zeroed struct is an empty list. */
struct failed_pairs {
    struct failed_pair *items;
    size_t count;
};

void failed_pairs_add(struct failed_pairs *pairs, int one, int other,
                      const char *problem);

/* Gets a node that is to blame, its peers in those pairs, and one problem. */
typedef void (*blame_f)(int rank, const int *peers, int peer_count,
                        const char *problem, void *arg);

/*
 * Blames the node that is in the most pairs, which explains those pairs, and
 * repeats that until none is left. Nodes that are in equally many are all
 * blamed, as the two of a single pair are. This empties the list.
 */
void failed_pairs_blame(struct failed_pairs *pairs, int node_count,
                        blame_f blame, void *arg);

#endif
