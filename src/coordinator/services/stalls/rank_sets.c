#include "src/coordinator/services/stalls/rank_sets.h"

#include <stdlib.h>
#include <string.h>

#include "src/slurm/hostlist.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define LIST_MAX_BYTES 200

void rank_set_add(struct rank_set *set, int rank, const char *node)
{
    if (set->size++ == 0)
        set->first_rank = rank;
    strv_pushf(&set->ranks, "%d", rank);
    if (node && (set->nodes.count == 0 ||
                 !streq(set->nodes.items[set->nodes.count - 1], node)))
        strv_push(&set->nodes, node);
}

struct rank_set *rank_sets_add(struct rank_set **sets, const char *key,
                               int rank, const char *node)
{
    struct rank_set *set;

    HASH_FIND_STR(*sets, key, set);
    if (!set) {
        set = xcalloc(1, sizeof(*set));
        set->key = xstrdup(key);
        HASH_ADD_STR(*sets, key, set);
    }
    rank_set_add(set, rank, node);
    return set;
}

static int compare_sizes(const struct rank_set *a, const struct rank_set *b)
{
    return a->size != b->size ? a->size - b->size
                              : a->first_rank - b->first_rank;
}

void rank_sets_sort(struct rank_set **sets)
{
    HASH_SORT(*sets, compare_sizes);
}

void rank_sets_clear(struct rank_set **sets)
{
    struct rank_set *set = *sets;

    HASH_CLEAR(hh, *sets);
    while (set) {
        struct rank_set *next = set->hh.next;

        strv_clear(&set->ranks);
        strv_clear(&set->nodes);
        free(set->key);
        free(set);
        set = next;
    }
}

static char *shorten(const char *list)
{
    char *shortened = xasprintf("%.*s%s", LIST_MAX_BYTES, list,
                                strlen(list) > LIST_MAX_BYTES ? "..." : "");
    char *printable = str_printable(shortened);

    free(shortened);
    return printable;
}

char *rank_set_ranges(const struct rank_set *set)
{
    char *ranks = hostlist_fold(&set->ranks), *text = shorten(ranks);

    free(ranks);
    return text;
}

char *ranks_describe(int count, const char *ranks, const char *nodes)
{
    char *short_ranks = shorten(ranks), *short_nodes = shorten(nodes);
    char *text = *nodes
                     ? xasprintf("rank%s %s (%s)", str_plural(count),
                                 short_ranks, short_nodes)
                     : xasprintf("rank%s %s", str_plural(count), short_ranks);

    free(short_nodes);
    free(short_ranks);
    return text;
}

char *rank_set_describe(const struct rank_set *set, bool with_nodes)
{
    char *ranks = hostlist_fold(&set->ranks),
         *nodes = hostlist_fold(&set->nodes);
    char *text = ranks_describe(set->size, ranks, with_nodes ? nodes : "");

    free(nodes);
    free(ranks);
    return text;
}
