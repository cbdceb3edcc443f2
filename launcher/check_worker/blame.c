#include "launcher/check_worker/blame.h"

#include <stdlib.h>

#include "src/util/xalloc.h"

void failed_pairs_add(struct failed_pairs *pairs, int one, int other,
                      const char *problem)
{
    pairs->items =
        xreallocarray(pairs->items, pairs->count + 1, sizeof(*pairs->items));
    pairs->items[pairs->count++] =
        (struct failed_pair){MIN(one, other), MAX(one, other), problem};
}

static int compare_pairs(const void *left, const void *right)
{
    const struct failed_pair *a = left, *b = right;

    return a->low != b->low ? a->low - b->low : a->high - b->high;
}

/* Both nodes of a pair report its failure, and a pair may be tested twice. */
static void drop_repeats(struct failed_pairs *pairs)
{
    size_t kept = 0;

    if (pairs->count > 0)
        qsort(pairs->items, pairs->count, sizeof(*pairs->items), compare_pairs);
    for (size_t i = 0; i < pairs->count; i++)
        if (kept == 0 ||
            compare_pairs(&pairs->items[kept - 1], &pairs->items[i]) != 0)
            pairs->items[kept++] = pairs->items[i];
    pairs->count = kept;
}

/* Counts the pairs of each node, and returns the highest count. */
static int count_pairs(const struct failed_pairs *pairs, int *counts)
{
    int most = 0;

    for (size_t i = 0; i < pairs->count; i++) {
        struct failed_pair pair = pairs->items[i];

        counts[pair.low]++;
        counts[pair.high] += pair.high != pair.low;
        most = MAX(most, MAX(counts[pair.low], counts[pair.high]));
    }
    return most;
}

static void blame_node(const struct failed_pairs *pairs, int rank, int count,
                       blame_f blame, void *arg)
{
    int *peers = xcalloc(count, sizeof(int)), found = 0;
    const char *problem = NULL;

    for (size_t i = 0; i < pairs->count; i++) {
        struct failed_pair pair = pairs->items[i];

        if (pair.low != rank && pair.high != rank)
            continue;
        peers[found++] = pair.low == rank ? pair.high : pair.low;
        problem = pair.problem;
    }
    blame(rank, peers, found, problem, arg);
    free(peers);
}

void failed_pairs_blame(struct failed_pairs *pairs, int node_count,
                        blame_f blame, void *arg)
{
    drop_repeats(pairs);
    while (pairs->count > 0) {
        int *counts = xcalloc(node_count, sizeof(int));
        int most = count_pairs(pairs, counts);
        size_t kept = 0;

        for (int rank = 0; rank < node_count; rank++)
            if (counts[rank] == most)
                blame_node(pairs, rank, most, blame, arg);
        for (size_t i = 0; i < pairs->count; i++)
            if (counts[pairs->items[i].low] < most &&
                counts[pairs->items[i].high] < most)
                pairs->items[kept++] = pairs->items[i];
        pairs->count = kept;
        free(counts);
    }
    free(pairs->items);
    pairs->items = NULL;
}
