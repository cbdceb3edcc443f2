#include "src/coordinator/services/stalls/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/xalloc.h"
#include "src/wire/cause.h"

/*
 * A wrapper script may run program after program, each with groups of its own.
 */
#define MAX_GROUPS_OF_RANK 1024

struct records *records_create(int world_size)
{
    struct records *records = xcalloc(1, sizeof(*records));

    records->world_size = world_size;
    records->ranks = xcalloc(world_size + 1, sizeof(*records->ranks));
    return records;
}

static void clear_call(struct kept_call *call)
{
    free(call->text);
    free(call->location);
    free(call->caller);
    *call = (struct kept_call){0};
}

static void keep_call(struct kept_call *kept, const struct recorded_call *call)
{
    clear_call(kept);
    if (!call->text)
        return;
    *kept = (struct kept_call){
        .kind = call->kind,
        .peer = call->peer,
        .signature = call->signature,
        .text = xasprintf(
            "%.200s%s%.200s%s%s%.200s", call->text, call->within ? " in " : "",
            call->within ? call->within : "",
            call->within && call->location ? "," : "",
            call->location ? " at " : "", call->location ? call->location : ""),
        .location = xstrdup(call->location),
        .caller = xstrdup(call->caller)};
}

static void destroy_group(struct recorded_group *group)
{
    for (struct participant *each = group->participants, *next; each;
         each = next) {
        next = each->next_in_group;
        clear_call(&each->call);
        free(each->lines);
        free(each);
    }
    free(group->key);
    free(group->label);
    free(group);
}

void records_destroy(struct records *records)
{
    struct recorded_group *group = records->groups;

    HASH_CLEAR(hh, records->groups);
    while (group) {
        struct recorded_group *next = group->hh.next;

        destroy_group(group);
        group = next;
    }
    for (int rank = 0; rank < records->world_size; rank++)
        clear_call(&records->ranks[rank].last);
    free(records->ranks);
    free(records);
}

struct participant *records_find(const struct records *records,
                                 const struct recorded_group *group, int rank)
{
    struct participant *each = records->ranks[rank].participants;

    while (each && each->group != group)
        each = each->next_of_rank;
    return each;
}

static struct recorded_group *add_group(struct records *records,
                                        const struct rank_record *record)
{
    struct recorded_group *group = xcalloc(1, sizeof(*group));

    group->key = xstrdup(record->key);
    group->label =
        xasprintf("%.200s", record->label ? record->label : "a group");
    group->size = record->size;
    group->has_hook = record->has_hook;
    records->has_watchdog |= record->has_watchdog;
    HASH_ADD_STR(records->groups, key, group);
    return group;
}

/* Returns NULL if the rank has too many groups. */
static struct participant *find_or_add(struct records *records,
                                       const struct rank_record *record)
{
    struct recorded_rank *rank = &records->ranks[record->rank];
    struct recorded_group *group;
    int groups_of_rank = 0;

    HASH_FIND_STR(records->groups, record->key, group);
    for (struct participant *each = rank->participants; each;
         each = each->next_of_rank, groups_of_rank++)
        if (each->group == group)
            return each;
    if (groups_of_rank == MAX_GROUPS_OF_RANK)
        return NULL;
    if (!group)
        group = add_group(records, record);

    struct participant *added = xcalloc(1, sizeof(*added));
    *added = (struct participant){.rank = record->rank,
                                  .group = group,
                                  .next_in_group = group->participants,
                                  .next_of_rank = rank->participants};
    group->participant_count++;
    return group->participants = rank->participants = added;
}

static void keep_answer(struct participant *participant,
                        const struct rank_record *record)
{
    participant->has_hash = record->has_hash;
    participant->hash = record->hash;
    keep_call(&participant->call, &record->call);
    participant->line_count = MIN(record->lines.count, RECENT_LINES);
    if (participant->line_count == 0)
        return;
    participant->lines = xreallocarray(
        participant->lines, participant->line_count, sizeof(int64_t));
    memcpy(participant->lines, record->lines.items,
           participant->line_count * sizeof(int64_t));
}

bool records_add(struct records *records, const struct rank_record *record,
                 bool is_answer)
{
    struct recorded_rank *rank = &records->ranks[record->rank];
    struct participant *participant = find_or_add(records, record);

    if (!participant)
        return false;

    struct recorded_group *group = participant->group;
    bool has_moved = record->count != participant->count;
    /* A rank that arrives late has yet to be compared with those ahead. */
    if (has_moved && participant->count < group->partly_checked)
        group->partly_checked = 0;
    participant->count = record->count;
    participant->unknown_up_to = record->unknown_up_to;
    participant->has_left = record->has_left;
    if (record->last.text) {
        rank->last_in = participant;
        keep_call(&rank->last, &record->last);
    }
    if (is_answer)
        keep_answer(participant, record);
    return has_moved;
}

int64_t records_lowest_count(const struct recorded_group *group)
{
    int64_t lowest = group->participant_count < group->size ? 0 : INT64_MAX;

    for (EACH_PARTICIPANT(each, group))
        lowest = MIN(lowest, each->count);
    return lowest;
}

const struct participant *records_last_collective(const struct records *records,
                                                  int rank)
{
    const struct recorded_rank *own = &records->ranks[rank];

    return own->last.kind > RECORDED_POINT_TO_POINT && !own->last_in->has_left
               ? own->last_in
               : NULL;
}

int records_last_peer(const struct records *records, int rank)
{
    const struct kept_call *last = &records->ranks[rank].last;

    if (last->kind != RECORDED_POINT_TO_POINT || last->peer < 0 ||
        last->peer >= records->world_size)
        return NO_RANK;
    return last->peer;
}

char *records_describe_last(const struct records *records, int rank)
{
    const struct recorded_rank *own = &records->ranks[rank];

    if (!own->last_in)
        return NULL;
    if (own->last.kind == RECORDED_POINT_TO_POINT)
        return xasprintf("%s, in %s", own->last.text,
                         own->last_in->group->label);
    return xasprintf("%s, collective %" PRId64 " of %s", own->last.text,
                     own->last_in->count, own->last_in->group->label);
}
