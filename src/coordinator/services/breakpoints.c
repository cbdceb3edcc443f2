/*
 * Tells rankctl debug which ranks are at a breakpoint, and where to call them.
 */
#include <stdlib.h>

#include "src/coordinator/addresses.h"
#include "src/coordinator/service.h"
#include "src/util/xalloc.h"

struct member_breakpoints {
    const struct member_record *member;
    struct message latest;
    UT_hash_handle hh;
};

struct breakpoint_table {
    struct coordinator *coord;
    struct member_breakpoints *members; /* those that have a rank at one */
};

static void on_member_removed(void *state, const struct member_record *member)
{
    struct breakpoint_table *table = state;
    struct member_breakpoints *entry;

    HASH_FIND_PTR(table->members, &member, entry);
    if (!entry)
        return;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads HASH_DEL. */
    HASH_DEL(table->members, entry);
    message_clear(&entry->latest);
    free(entry);
}

static void on_message(void *state, const struct member_record *member,
                       const struct message *message)
{
    struct breakpoint_table *table = state;
    struct message amended = *message;

    if (!member->active || !coordinator_has_workers(table->coord) ||
        message->breakpoints.attempt != coordinator_attempt(table->coord))
        return;
    on_member_removed(table, member);
    if (message->breakpoints.ranks.count == 0)
        return;

    struct member_breakpoints *entry = xcalloc(1, sizeof(*entry));
    char *address = addresses_of_member(coordinator_roster(table->coord),
                                        &member->joined.join);
    amended.breakpoints.address = address;
    entry->member = member;
    message_copy(&entry->latest, &amended);
    HASH_ADD_PTR(table->members, member, entry);
    free(address);
}

static void on_attempt_over(void *state)
{
    struct breakpoint_table *table = state;

    while (table->members)
        on_member_removed(table, table->members->member);
}

static void fill_member_status(void *state, const struct member_record *member,
                               struct member_status *status)
{
    const struct breakpoint_table *table = state;
    const struct member_breakpoints *entry;

    HASH_FIND_PTR(table->members, &member, entry);
    if (entry && !member->workers_exited)
        status->breakpoints = entry->latest.breakpoints;
}

static void *create(struct coordinator *coord)
{
    struct breakpoint_table *table = xcalloc(1, sizeof(*table));

    table->coord = coord;
    return table;
}

const struct coordinator_service breakpoints_coordinator_service = {
    .messages = MESSAGE_BIT(MESSAGE_BREAKPOINTS),
    .create = create,
    .destroy = free,
    .on_message = on_message,
    .on_member_removed = on_member_removed,
    .on_attempt_over = on_attempt_over,
    .fill_member_status = fill_member_status,
};
