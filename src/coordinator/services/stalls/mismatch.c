#include "src/coordinator/services/stalls/mismatch.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/coordinator/services/stalls/rank_sets.h"
#include "src/util/xalloc.h"
#include "src/wire/cause.h"

#define MAX_LINES 8

/* Returns the set that is larger than every other, or NULL in a tie. */
static const struct rank_set *find_majority(const struct rank_set *sides)
{
    const struct rank_set *largest = sides;
    bool is_tie = false;

    for (const struct rank_set *side = sides->hh.next; side;
         side = side->hh.next) {
        if (side->size >= largest->size) {
            is_tie = side->size == largest->size;
            largest = side;
        }
    }
    return is_tie ? NULL : largest;
}

/*
 * Sets the mismatch's rank, and returns the start of its headline. side_of has
 * each rank's set among the sides, or NULL.
 */
static char *name_minority(struct mismatch *mismatch,
                           const struct rank_set *sides,
                           struct rank_set *const *side_of,
                           const struct rank_facts *facts, int world_size)
{
    /* A mismatch has at least two sides, so one of them is named. */
    assert(sides);

    const struct rank_set *majority = find_majority(sides);
    struct rank_set *sets = NULL, *named = NULL;

    for (int rank = 0; rank < world_size; rank++)
        if (side_of[rank] && side_of[rank] != majority)
            named = rank_sets_add(&sets, "", rank, facts[rank].node);
    assert(named);

    char *subject = rank_set_describe(named, true);
    char *start = xasprintf("%s %s out of step%s", subject,
                            named->size == 1 ? "is" : "are",
                            majority ? "" : " with each other");
    mismatch->rank = majority ? named->first_rank : NO_RANK;
    rank_sets_clear(&sets);
    free(subject);
    return start;
}

static void set_location(struct mismatch *mismatch, const char *location)
{
    const char *colon = location ? strrchr(location, ':') : NULL;

    if (!colon)
        return;
    mismatch->file = xstrndup(location, colon - location);
    mismatch->line = (int)strtol(colon + 1, NULL, 10);
}

/* Adds a line for each set, whose key is what its ranks have done. */
static void add_details(struct mismatch *mismatch, struct rank_set **sets)
{
    size_t count = HASH_COUNT(*sets), shown = 0;
    struct strbuf lines;

    strbuf_open(&lines);
    fputs(mismatch->details ? mismatch->details : "", lines.stream);
    rank_sets_sort(sets);
    for (struct rank_set *set = *sets; set; set = set->hh.next, shown++) {
        /* The largest set comes last, and is always shown. */
        if (shown == MAX_LINES - 1 && set->hh.next)
            fprintf(lines.stream, "(%zu more lines are left out)\n",
                    count - MAX_LINES);
        if (shown >= MAX_LINES - 1 && set->hh.next)
            continue;

        char *subject = rank_set_describe(set, false);
        fprintf(lines.stream, "%s %s\n", subject, set->key);
        free(subject);
    }
    free(mismatch->details);
    mismatch->details = strbuf_close(&lines);
    rank_sets_clear(sets);
}

/*
 * Whether all calls are on one line of a helper, which was called from several.
 */
static bool differ_only_in_caller(const struct recorded_group *group)
{
    const struct kept_call *first = NULL;
    bool callers_differ = false;

    for (EACH_PARTICIPANT(each, group)) {
        if (!each->call.text)
            continue;
        first = first ? first : &each->call;
        if (!streq(first->location, each->call.location))
            return false;
        callers_differ |= !streq(first->caller, each->call.caller);
    }
    return callers_differ;
}

static char *describe_call(const struct kept_call *call, bool with_caller)
{
    return with_caller && call->caller
               ? xasprintf("called %s, from %.200s", call->text, call->caller)
               : xasprintf("called %s", call->text);
}

static bool has_left_before(const struct participant *participant,
                            int64_t number)
{
    return participant->has_left && participant->group->has_hook &&
           participant->count == number - 1;
}

/* Returns NULL for a rank that has only not arrived. */
static char *side_key(const struct participant *participant, int64_t number)
{
    if (participant && participant->has_side)
        return xasprintf("%" PRId64, participant->side);
    return participant && has_left_before(participant, number) ? xstrdup("left")
                                                               : NULL;
}

/*
 * Whether the calls explain the sides. They do not if the first difference had
 * been overwritten before the search reached it.
 */
static bool calls_differ(const struct recorded_group *group, int64_t number)
{
    const struct kept_call *first = NULL;

    for (EACH_PARTICIPANT(each, group)) {
        if (has_left_before(each, number))
            return true;
        if (!each->has_side || !each->call.text)
            continue;
        first = first ? first : &each->call;
        if (first->signature != each->call.signature)
            return true;
    }
    return false;
}

static void describe_sides(struct mismatch *mismatch,
                           const struct records *records,
                           struct rank_set *const *side_of)
{
    bool with_caller = differ_only_in_caller(mismatch->group);
    struct rank_set *lines = NULL;

    for (int rank = 0; rank < records->world_size; rank++) {
        if (!side_of[rank])
            continue;

        const struct participant *own =
            records_find(records, mismatch->group, rank);
        char *action = own->call.text ? describe_call(&own->call, with_caller)
                       : own->has_side
                           ? xstrdup("made a call that is no longer on record")
                           : xstrdup("finished without calling it");
        rank_sets_add(&lines, action, rank, NULL);
        free(action);
        if (rank == mismatch->rank)
            set_location(mismatch, own->call.location);
    }
    add_details(mismatch, &lines);
}

bool mismatch_from_sides(struct mismatch *mismatch,
                         const struct records *records,
                         const struct rank_facts *facts,
                         const struct recorded_group *group, int64_t number)
{
    struct rank_set **side_of =
        xcalloc(records->world_size + 1, sizeof(struct rank_set *));
    struct rank_set *sides = NULL;

    for (int rank = 0; rank < records->world_size; rank++) {
        char *key = side_key(records_find(records, group, rank), number);

        side_of[rank] = key ? rank_sets_add(&sides, key, rank, NULL) : NULL;
        free(key);
    }

    bool has_sides = HASH_COUNT(sides) > 1;
    if (has_sides) {
        bool is_exact = calls_differ(group, number);

        *mismatch = (struct mismatch){.group = group, .number = number};
        char *start =
            name_minority(mismatch, sides, side_of, facts, records->world_size);
        mismatch->headline =
            xasprintf("%s %s collective %" PRId64 " of %s", start,
                      is_exact ? "at" : "since before", number, group->label);
        free(start);
        if (is_exact)
            describe_sides(mismatch, records, side_of);
        else
            mismatch->details =
                xstrdup("the calls that differ are no longer on record\n");
    }
    rank_sets_clear(&sides);
    free(side_of);
    return has_sides;
}

void mismatch_from_cycle(struct mismatch *mismatch,
                         const struct records *records,
                         const struct rank_facts *facts, const bool *in_cycle)
{
    struct rank_set **side_of =
        xcalloc(records->world_size + 1, sizeof(struct rank_set *));
    struct rank_set *sides = NULL, *lines = NULL;

    for (int rank = 0; rank < records->world_size; rank++) {
        if (!in_cycle[rank])
            continue;

        char *last = records_describe_last(records, rank);
        char *action = xasprintf("called %s", last);
        side_of[rank] = rank_sets_add(
            &sides, records->ranks[rank].last_in->group->key, rank, NULL);
        rank_sets_add(&lines, action, rank, NULL);
        free(action);
        free(last);
    }
    *mismatch = (struct mismatch){0};

    char *start =
        name_minority(mismatch, sides, side_of, facts, records->world_size);
    int rank = mismatch->rank == NO_RANK ? sides->first_rank : mismatch->rank;
    const struct recorded_rank *own = &records->ranks[rank];
    mismatch->group = own->last_in->group;
    mismatch->number = own->last_in->count;
    if (mismatch->rank != NO_RANK)
        set_location(mismatch, own->last.location);
    mismatch->headline = xasprintf(
        "%s: the ranks wait for each other in different groups", start);
    add_details(mismatch, &lines);
    rank_sets_clear(&sides);
    free(side_of);
    free(start);
}

/*
 * The lines of a rank that has left are those of its last calls, so they start
 * one before the others'.
 */
static bool read_line(const struct participant *participant, int64_t newest,
                      int64_t number, int64_t *line)
{
    int64_t index = MIN(participant->count, newest) - number;

    if (index < 0 || index >= (int64_t)participant->line_count)
        return false;
    *line = participant->lines[index];
    return true;
}

/* Whether some rank on another side has a known line, and none has the same. */
static bool is_on_own_line(const struct participant *own, int64_t newest,
                           int64_t number)
{
    int64_t own_line, line;
    bool has_other = false;

    if (!read_line(own, newest, number, &own_line))
        return false;
    for (EACH_PARTICIPANT(each, own->group)) {
        if ((each->has_side == own->has_side && each->side == own->side) ||
            !read_line(each, newest, number, &line))
            continue;
        if (line == own_line)
            return false;
        has_other = true;
    }
    return has_other;
}

int64_t mismatch_find_earlier_line(const struct mismatch *mismatch,
                                   const struct records *records)
{
    const struct participant *own =
        mismatch->rank == NO_RANK
            ? mismatch->group->participants
            : records_find(records, mismatch->group, mismatch->rank);
    int64_t earliest = 0, newest = mismatch->number;
    /*
     * Ranks may rightly call from different lines, as for a broadcast. So we
     * look past equal lines only where a rank has ended one call short, which
     * may be long after that call.
     */
    bool skips_equal_lines = false;

    assert(own);
    for (EACH_PARTICIPANT(each, mismatch->group))
        skips_equal_lines |= has_left_before(each, newest);
    for (int64_t number = newest - 1; number > MAX(newest - RECENT_LINES, 0);
         number--) {
        if (is_on_own_line(own, newest, number))
            earliest = number;
        else if (earliest || !skips_equal_lines)
            break;
    }
    return earliest;
}

void mismatch_add_earlier_line(struct mismatch *mismatch,
                               const struct records *records, int64_t number)
{
    bool with_caller = differ_only_in_caller(mismatch->group);
    struct rank_set *lines = NULL;
    char *before = mismatch->details;

    for (int rank = 0; rank < records->world_size; rank++) {
        const struct participant *own =
            records_find(records, mismatch->group, rank);

        if (!own || !own->call.text)
            continue;

        char *action = describe_call(&own->call, with_caller);
        rank_sets_add(&lines, action, rank, NULL);
        free(action);
    }
    if (!lines)
        return;
    mismatch->details =
        xasprintf("%stheir lines began to differ at collective "
                  "%" PRId64 ", where the calls looked alike:\n",
                  before, number);
    free(before);
    add_details(mismatch, &lines);
}

void mismatch_clear(struct mismatch *mismatch)
{
    free(mismatch->file);
    free(mismatch->headline);
    free(mismatch->details);
    *mismatch = (struct mismatch){0};
}
