#include "src/coordinator/roster.h"

#include <stdlib.h>

#include "src/slurm/hostlist.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define LIST_MAX_BYTES 400

struct roster_node *roster_find_node(const struct roster *roster,
                                     const char *key)
{
    struct roster_node *node;

    HASH_FIND_STR(roster->nodes, key, node);
    return node;
}

static int check_size(const struct roster *roster, const struct join *join,
                      struct error *error)
{
    if (join->task >= join->tasks ||
        join->node_rank >= join->max_nodes + join->spares ||
        join->min_nodes > join->max_nodes)
        return error_set(error,
                         "this node's own numbers contradict each other");
    if (!roster->members)
        return 0;

    const char *first = roster->members->joined.join.node;
    if (join->min_nodes != roster->min_nodes ||
        join->max_nodes != roster->max_nodes)
        return error_set(
            error, "--nnodes is %d:%d here, but %d:%d on %s; make them equal",
            join->min_nodes, join->max_nodes, roster->min_nodes,
            roster->max_nodes, first);
    if (join->spares != roster->spares)
        return error_set(error,
                         "--spares is %d here, but %d on %s; make them equal",
                         join->spares, roster->spares, first);
    if ((join->node_rank >= 0) != roster->numbered)
        return error_set(error, "--rdzv-backend is %s on %s; use it here too",
                         roster->numbered ? "static" : "c10d", first);
    return 0;
}

static int check_room(const struct roster *roster,
                      const struct roster_node *node, const struct join *join,
                      struct error *error)
{
    /* An elastic run keeps extra nodes as spares, up to its own size again. */
    int most = join_is_elastic(join) ? 2 * join->max_nodes + join->spares
                                     : join->max_nodes;

    /* Newcomers must not lock out a member that was only cut off. */
    if (!node && (int)HASH_COUNT(roster->nodes) >= most &&
        !(join->rejoining && join_is_elastic(join)))
        return error_set(error, "the run has all its %d nodes", most);
    if (!node ||
        (node->tasks == join->tasks && !node->members_by_task[join->task]))
        return 0;
    if (join->node_rank < 0)
        return error_set(error, "this node's place is held by %s", node->name);
    return error_set(error,
                     "node rank %d is held by %s; give each node its own "
                     "--node-rank",
                     join->node_rank, node->name);
}

static struct roster_node *add_node(struct roster *roster,
                                    const struct join *join)
{
    struct roster_node *node = xcalloc(1, sizeof(*node));

    node->key = xstrdup(join->node_key);
    node->name = xstrdup(join->node);
    node->rank = join->node_rank;
    node->position = NO_POSITION;
    node->tasks = join->tasks;
    node->members_by_task =
        xcalloc(join->tasks, sizeof(struct member_record *));
    HASH_ADD_STR(roster->nodes, key, node);
    return node;
}

static void count_if_whole(struct roster *roster,
                           const struct roster_node *node, int change)
{
    if (!node_is_whole(node))
        return;
    roster->whole_nodes += change;
    if (node->rank >= roster->max_nodes)
        roster->whole_spares += change;
}

struct member_record *roster_add(struct roster *roster, const struct join *join,
                                 struct error *error)
{
    struct roster_node *node = roster_find_node(roster, join->node_key);

    if (check_size(roster, join, error) < 0 ||
        check_room(roster, node, join, error) < 0)
        return NULL;
    roster->min_nodes = join->min_nodes;
    roster->max_nodes = join->max_nodes;
    roster->spares = join->spares;
    roster->numbered = join->node_rank >= 0;

    struct member_record *member = xcalloc(1, sizeof(*member));
    message_copy(&member->joined,
                 &(struct message){.type = MESSAGE_JOIN, .join = *join});
    member->placement = member->joined.join.history.placement;
    HASH_ADD_STR(roster->members, joined.join.id, member);
    if (!node)
        node = add_node(roster, join);
    node->members_by_task[join->task] = member;
    member->node = node;
    node->present++;
    count_if_whole(roster, node, 1);
    return member;
}

void roster_remove(struct roster *roster, struct member_record *member)
{
    struct roster_node *node = member->node;

    count_if_whole(roster, node, -1);
    node->present--;
    node->members_by_task[member->joined.join.task] = NULL;
    if (node->present == 0) {
        HASH_DEL(roster->nodes, node);
        free(node->members_by_task);
        free(node->name);
        free(node->key);
        free(node);
    }
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads HASH_DEL. */
    HASH_DEL(roster->members, member);
    message_clear(&member->joined);
    node_health_clear(&member->health);
    free(member);
}

void roster_clear(struct roster *roster)
{
    struct member_record *member, *next;

    HASH_ITER (hh, roster->members, member, next)
        roster_remove(roster, member);
    strv_clear(&roster->addresses);
    strv_clear(&roster->master_interfaces);
    strv_clear(&roster->substitute_strings);
}

struct member_record *roster_find(const struct roster *roster, const char *id)
{
    struct member_record *member;

    HASH_FIND_STR(roster->members, id, member);
    return member;
}

int roster_count(const struct roster *roster)
{
    return (int)HASH_COUNT(roster->members);
}

static const struct member_record *
member_with_finding(const struct roster_node *node)
{
    for (int task = 0; task < node->tasks; task++) {
        const struct member_record *member = node->members_by_task[task];

        if (member && member->health.finding)
            return member;
    }
    return NULL;
}

const struct node_health *node_finding(const struct roster_node *node)
{
    const struct member_record *member = member_with_finding(node);

    return member ? &member->health : NULL;
}

bool node_is_barred(const struct roster_node *node)
{
    const struct member_record *member = member_with_finding(node);

    return member && member->joined.join.enforces_health;
}

void member_store_client_addresses(const struct member_record *member,
                                   struct strv *addresses)
{
    const struct join *join = &member->joined.join;

    /* The first task answers for a node, and the store checks its own node. */
    if (join->task != 0 || !member->active || member->lost ||
        member->placement.index == 0)
        return;
    if (join->source_address &&
        !str_list_contains(join->addresses, join->source_address))
        strv_push(addresses, join->source_address);
    strv_push_list(addresses, join->addresses);
}

/* Prints the list folded, and empties it. */
static void print_list(FILE *out, const char *lead, struct strv *names)
{
    if (names->count == 0)
        return;
    strv_sort(names);

    char *folded = hostlist_fold(names);
    fprintf(out, "%s%.*s%s", lead, LIST_MAX_BYTES, folded,
            strlen(folded) > LIST_MAX_BYTES ? "..." : "");
    free(folded);
    strv_clear(names);
}

static void print_missing(FILE *out, const struct roster *roster)
{
    bool *present = xcalloc(roster->max_nodes + roster->spares, sizeof(bool));
    struct strv step = {0}, names = {0}, ranks = {0};

    for (EACH_MEMBER(member, roster)) {
        const struct join *join = &member->joined.join;

        present[join->node_rank] = true;
        if (join->node_list && step.count == 0)
            hostlist_expand(join->node_list, &step);
    }
    for (int rank = 0; rank < roster->max_nodes; rank++) {
        if (present[rank])
            continue;
        strv_pushf(&ranks, "%d", rank);
        if (step.items && (int)step.count == roster->max_nodes + roster->spares)
            strv_push(&names, step.items[rank]);
    }
    print_list(out,
               ranks.count == 1 ? "; missing: node rank "
                                : "; missing: node ranks ",
               &ranks);
    print_list(out, ", that is ", &names);
    strv_clear(&step);
    free(present);
}

char *roster_describe(const struct roster *roster)
{
    struct strv whole = {0}, partial = {0};
    struct strbuf text;

    for (EACH_NODE(node, roster))
        strv_push(node_is_whole(node) ? &whole : &partial, node->name);
    strbuf_open(&text);
    if (roster->whole_nodes >= roster->min_nodes)
        fprintf(text.stream, "%d of up to %d nodes joined", roster->whole_nodes,
                roster->max_nodes + roster->spares);
    else
        fprintf(text.stream, "%d of %s%d nodes joined", roster->whole_nodes,
                roster->min_nodes < roster->max_nodes + roster->spares
                    ? "at least "
                    : "",
                roster->min_nodes);
    print_list(text.stream, ": ", &whole);
    if (roster->numbered)
        print_missing(text.stream, roster);
    print_list(text.stream, "; some Slurm tasks have not joined on ", &partial);
    return strbuf_close(&text);
}
