/*
 * Keeps the run's list of bad nodes, for the report, rankctl, the syslog and a
 * requeue. The members keep a copy, from which a new coordinator gets it back.
 */
#include "src/coordinator/internal.h"

static void put(struct coordinator *coord, struct bad_node entry)
{
    if (!bad_nodes_put(&coord->bad_nodes.list, entry))
        return;
    coord->bad_nodes.number++;
    coordinator_wake_at(coord, coord->now_ms);
}

static void count(const struct coordinator *coord, const char *node,
                  const char *cause)
{
    if (coord->effects.node_failed)
        coord->effects.node_failed(node, cause, coord->effects.arg);
}

void coordinator_note_bad_node(struct coordinator *coord, const char *node,
                               enum node_fault fault, const char *reason,
                               enum node_action action)
{
    if (!bad_nodes_find(&coord->bad_nodes.list, node, fault))
        count(coord, node, node_fault_name(fault));
    put(coord, (struct bad_node){node, fault, reason, action, coord->attempt});
}

/* The node has turned out not to be at fault. */
void bad_nodes_withdraw(struct coordinator *coord, const char *node,
                        enum node_fault fault)
{
    struct bad_node_list *list = &coord->bad_nodes.list, rest = {0};
    const struct bad_node *withdrawn = bad_nodes_find(list, node, fault);

    for (size_t i = 0; i < list->count; i++)
        if (&list->items[i] != withdrawn)
            bad_nodes_put(&rest, list->items[i]);
    bad_nodes_clear(list);
    *list = rest;
    coord->bad_nodes.number++;
}

/* A member's copy may be older than ours, so it changes no entry. */
void bad_nodes_add_from_member(struct coordinator *coord,
                               const struct bad_node_list *list)
{
    for (size_t i = 0; i < MIN(list->count, MAX_BAD_NODES); i++)
        if (!bad_nodes_find(&coord->bad_nodes.list, list->items[i].node,
                            list->items[i].fault))
            put(coord, list->items[i]);
}

/* Call this once at the end of an attempt. A bad node is counted already. */
void bad_nodes_count_failure(struct coordinator *coord)
{
    const struct cause *cause = &coord->current.cause;

    if (coord->current.culprit && cause->node && !coord->signal &&
        cause->blame == BLAME_ROOT_CAUSE && cause->kind != CAUSE_NODE_LOST &&
        cause->kind != CAUSE_UNHEALTHY)
        count(coord, cause->node, cause_kind_name(cause->kind));
}

/* Marks the nodes that the last attempt has lost or failed on. */
void bad_nodes_note_verdict(struct coordinator *coord)
{
    const struct bad_node_list *list = &coord->bad_nodes.list;
    const struct cause *cause = &coord->current.cause;

    for (size_t i = 0; i < list->count && cause_blames_nodes(cause); i++) {
        struct bad_node entry = list->items[i];
        bool is_missing = entry.action != NODE_WARNED &&
                          entry.attempt == coord->attempt &&
                          cause->rank == NO_RANK;

        if (!node_fault_is_certain(entry.fault) ||
            (!is_missing && !streq(entry.node, cause->node)))
            continue;
        entry.action = NODE_ENDED_RUN;
        put(coord, entry);
    }
}

/* One message to each member then covers all changes since the last tick. */
void bad_nodes_tick(struct coordinator *coord)
{
    if (coord->bad_nodes.sent_number == coord->bad_nodes.number)
        return;
    coord->bad_nodes.sent_number = coord->bad_nodes.number;
    for (EACH_MEMBER(member, &coord->roster))
        send_bad_nodes(coord, member);
}
