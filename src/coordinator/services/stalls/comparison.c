/*
 * The comparison goes in rounds. In each, we ask the members for a hash of each
 * group's collectives up to a number that its ranks have reached. So a round
 * costs the same however many calls there have been.
 *
 * If the hashes differ, further rounds halve the range until one call is left,
 * and then ask what each rank called there. Only the attempt's first mismatch
 * is reported, since all later calls of that group are suspect.
 */
#include "src/coordinator/services/stalls/comparison.h"

#include <stdlib.h>

#include "src/coordinator/services/stalls/state.h"
#include "src/coordinator/services/stalls/wait_cycle.h"
#include "src/util/xalloc.h"

/* We wait this long for late ranks, which may break a tie or a cycle. */
#define ARRIVAL_WAIT_MS 3000
/* One round is for the calls that all have made, and one for the next. */
#define URGENT_ROUNDS 2
#define RECENT_CALLS 100
#define MAX_GROUPS_ASKED 2048

enum step {
    STEP_CHECK,
    STEP_SEARCH,
    STEP_DESCRIBE,
    STEP_DESCRIBE_EARLIER_LINE,
    STEP_FOUND,
};

struct recording_member {
    bool has_records, is_final;
    bool is_awaited;
    bool is_silent; /* it has missed a round, so none waits for it */
};

struct comparison {
    struct progress *progress;
    struct coordinator *coord;
    struct records *records;
    struct recording_member *members; /* by placement index */
    int recording_members, final_members;

    int round, awaited_members;
    bool is_open;
    int64_t asked_ms;

    bool has_news; /* some group may have more to compare */
    int64_t checked_ms, cycle_search_ms;
    bool is_urgent;
    int urgent_rounds; /* that are left */
    enum comparison_reason reason;

    /*
     * In a search, the ranks agree up to `low` and differ up to `high`. The two
     * are equal if some rank has left the group just before that call.
     */
    enum step step;
    struct recorded_group *group;
    int64_t after, low, high;
    int64_t describe_ms;
    struct mismatch mismatch;

    int64_t last_comparison_ms; /* when we stop waiting for final reports */
    bool has_begun_last, is_done;
};

static int64_t now_ms(const struct comparison *comparison)
{
    return coordinator_now_ms(comparison->coord);
}

static void ask_member(struct comparison *comparison,
                       const struct member_record *member)
{
    const struct placement *placement = &member->placement;
    struct recording_member *own = &comparison->members[placement->index];
    struct group_question questions[MAX_GROUPS_ASKED];
    size_t count = 0;

    for (int i = 0; i < member->joined.join.workers; i++) {
        for (const struct participant *each =
                 comparison->records->ranks[placement->first_rank + i]
                     .participants;
             each && count < MAX_GROUPS_ASKED; each = each->next_of_rank) {
            struct recorded_group *group = each->group;

            if (group->question.number == 0 ||
                group->asked_member == placement->index)
                continue;
            group->asked_member = placement->index;
            questions[count++] = group->question;
        }
    }
    if (count == 0 || own->is_silent || own->is_awaited)
        return;
    own->is_awaited = true;
    comparison->awaited_members++;
    coordinator_send(
        comparison->coord, member,
        &(struct message){.type = MESSAGE_RECORD_QUESTION,
                          .record_question = {
                              .attempt = coordinator_attempt(comparison->coord),
                              .round = comparison->round,
                              .wants_calls = comparison->step >= STEP_DESCRIBE,
                              .groups = {questions, count}}});
}

static void open_round(struct comparison *comparison)
{
    comparison->round++;
    comparison->is_open = true;
    comparison->asked_ms = now_ms(comparison);
    for (EACH_MEMBER_OF(member, comparison->coord))
        if (progress_covers(comparison->progress, member))
            ask_member(comparison, member);
}

static void set_question(struct recorded_group *group, int64_t after,
                         int64_t number)
{
    group->question = (struct group_question){group->key, after, number};
    group->asked_member = -1;
    for (EACH_PARTICIPANT(each, group))
        each->has_hash = false;
}

/* Returns the lowest count above this one, if two ranks have reached that. */
static int64_t next_shared_count(const struct recorded_group *group,
                                 int64_t above)
{
    int64_t next = INT64_MAX;
    int ahead = 0;

    for (EACH_PARTICIPANT(each, group)) {
        ahead += each->count > above;
        next = each->count > above ? MIN(next, each->count) : next;
    }
    return ahead > 1 ? next : 0;
}

/*
 * Asks about the last call that all ranks have made. If that is done, the
 * slowest rank may never arrive, so we compare those that are ahead of it.
 */
static bool plan_check(struct recorded_group *group)
{
    int64_t after = 0, number = records_lowest_count(group);

    for (EACH_PARTICIPANT(each, group))
        after = MAX(after, each->unknown_up_to);
    if (number > MAX(group->checked, after)) {
        group->checked = number;
    } else {
        number = next_shared_count(group, MAX(number, after));
        if (number == 0 || number == group->partly_checked)
            return false;
        group->partly_checked = number;
    }
    set_question(group, after, number);
    return true;
}

/*
 * Returns whether the ranks' hashes differ. If so, each rank keeps its hash as
 * its side: ranks on one side have made the same calls.
 */
static bool assign_sides(struct recorded_group *group, int *answers)
{
    const struct participant *first = NULL;
    bool differ = false;

    *answers = 0;
    for (EACH_PARTICIPANT(each, group)) {
        if (!each->has_hash)
            continue;
        first = first ? first : each;
        differ |= each->hash != first->hash;
        ++*answers;
    }
    for (EACH_PARTICIPANT(each, group)) {
        each->has_side = differ ? each->has_hash : each->has_side;
        each->side = differ ? each->hash : each->side;
    }
    return differ;
}

static void begin_search(struct comparison *comparison,
                         struct recorded_group *group, int64_t after,
                         int64_t low, int64_t high)
{
    comparison->step = STEP_SEARCH;
    comparison->group = group;
    comparison->after = after;
    comparison->low = low;
    comparison->high = high;
    comparison->describe_ms = now_ms(comparison) + ARRIVAL_WAIT_MS;
}

static void read_checks(struct comparison *comparison)
{
    for (EACH_GROUP(group, comparison->records)) {
        const struct group_question *asked = &group->question;
        int answers;

        if (asked->number == 0 || comparison->step != STEP_CHECK)
            continue;
        if (assign_sides(group, &answers))
            begin_search(comparison, group, asked->after,
                         MAX(group->agreed, asked->after), asked->number);
        else if (answers >= group->size)
            group->agreed = asked->number;
    }
}

static void announce(struct comparison *comparison)
{
    const struct mismatch *mismatch = &comparison->mismatch;
    const struct progress *progress = comparison->progress;
    char *text = xasprintf("%s\n%s", mismatch->headline, mismatch->details);

    comparison->step = STEP_FOUND;
    progress_send_event(
        progress,
        (struct stall_event){.kind = STALL_MISMATCH,
                             .rank = mismatch->rank,
                             .node = mismatch->rank == NO_RANK
                                         ? NULL
                                         : progress->facts[mismatch->rank].node,
                             .text = str_trim(text)});
    free(text);
}

/* Ranks that have arrived since the search began get their sides here. */
static void read_calls(struct comparison *comparison)
{
    struct recorded_group *group = comparison->group;
    int answers;

    /*
     * After a departure the ranks that have made the call are all on one side.
     */
    if (!assign_sides(group, &answers) && comparison->low == comparison->high)
        for (EACH_PARTICIPANT(each, group))
            each->has_side = each->has_hash;
    if (!mismatch_from_sides(&comparison->mismatch, comparison->records,
                             comparison->progress->facts, group,
                             comparison->high)) {
        /* The ranks that were ahead of one that has left have not answered. */
        comparison->step = STEP_CHECK;
        comparison->reason = COMPARE_CALLS;
        return;
    }
    comparison->high =
        mismatch_find_earlier_line(&comparison->mismatch, comparison->records);
    if (comparison->high > 0)
        comparison->step = STEP_DESCRIBE_EARLIER_LINE;
    else
        announce(comparison);
}

static void close_round(struct comparison *comparison)
{
    int answers;

    comparison->is_open = false;
    for (int i = 0;
         i < comparison->progress->members && comparison->awaited_members > 0;
         i++) {
        struct recording_member *own = &comparison->members[i];

        comparison->awaited_members -= own->is_awaited;
        own->is_silent |= own->is_awaited;
        own->is_awaited = false;
    }
    if (comparison->step == STEP_CHECK) {
        read_checks(comparison);
    } else if (comparison->step == STEP_SEARCH) {
        int64_t middle = comparison->group->question.number;

        /* A call that nobody has on record any more counts as agreed. */
        if (assign_sides(comparison->group, &answers))
            comparison->high = middle;
        else
            comparison->low = middle;
    } else if (comparison->step == STEP_DESCRIBE) {
        read_calls(comparison);
    } else {
        mismatch_add_earlier_line(&comparison->mismatch, comparison->records,
                                  comparison->high);
        announce(comparison);
    }
    for (EACH_GROUP(group, comparison->records))
        group->question.number = 0;
}

/* Looks for a rank that has left a group in which others have gone on. */
static bool find_departure(struct comparison *comparison)
{
    for (EACH_GROUP(group, comparison->records)) {
        int64_t left_at = INT64_MAX, highest = 0;

        for (EACH_PARTICIPANT(each, group)) {
            left_at = each->has_left ? MIN(left_at, each->count) : left_at;
            highest = MAX(highest, each->count);
        }
        if (group->has_hook && left_at < highest) {
            begin_search(comparison, group, 0, left_at + 1, left_at + 1);
            return true;
        }
    }
    return false;
}

static void find_cycle(struct comparison *comparison, bool all_are_waiting)
{
    const struct records *records = comparison->records;
    bool *in_cycle = xcalloc(records->world_size + 1, sizeof(bool));

    comparison->cycle_search_ms = NEVER;
    if (wait_cycle_find(records, all_are_waiting, in_cycle)) {
        mismatch_from_cycle(&comparison->mismatch, records,
                            comparison->progress->facts, in_cycle);
        announce(comparison);
    }
    free(in_cycle);
}

static bool begin_check(struct comparison *comparison)
{
    comparison->has_news = false;
    comparison->checked_ms = now_ms(comparison);
    for (EACH_GROUP(group, comparison->records))
        comparison->has_news |= plan_check(group);
    if (comparison->has_news)
        open_round(comparison);
    return comparison->has_news;
}

static void end_urgency(struct comparison *comparison)
{
    comparison->is_urgent = false;
    coordinator_wake_at(comparison->coord, now_ms(comparison));
}

/* These three return whether they have done anything. */
static bool check_without_pause(struct comparison *comparison)
{
    if (comparison->urgent_rounds-- > 0 && begin_check(comparison))
        return true;
    if (comparison->reason >= COMPARE_AFTER_FAILURE) {
        if (find_departure(comparison))
            return true;
        find_cycle(comparison, comparison->reason == COMPARE_IN_DEADLOCK);
    }
    end_urgency(comparison);
    return true;
}

static bool check_at_intervals(struct comparison *comparison)
{
    int64_t interval_ms = comparison_interval_ms(comparison->progress->members);

    if (comparison->has_news &&
        coordinator_is_due(comparison->coord,
                           comparison->checked_ms + interval_ms) &&
        begin_check(comparison))
        return true;
    if (!comparison->has_news &&
        coordinator_is_due(comparison->coord, comparison->cycle_search_ms))
        find_cycle(comparison, false);
    return false;
}

static bool go_on_searching(struct comparison *comparison)
{
    int64_t number = comparison->high;

    if (comparison->step == STEP_SEARCH &&
        comparison->high - comparison->low > 1) {
        number -= (comparison->high - comparison->low) / 2;
    } else if (comparison->step == STEP_SEARCH) {
        if (!comparison->is_urgent &&
            records_lowest_count(comparison->group) < number &&
            !coordinator_is_due(comparison->coord, comparison->describe_ms))
            return false;
        comparison->step = STEP_DESCRIBE;
    }
    set_question(comparison->group, comparison->after, number);
    open_round(comparison);
    return true;
}

static bool take_step(struct comparison *comparison)
{
    if (comparison->is_open) {
        if (comparison->awaited_members > 0 &&
            !coordinator_is_due(comparison->coord,
                                comparison->asked_ms +
                                    RECORD_ANSWER_TIMEOUT_MS))
            return false;
        close_round(comparison);
        return true;
    }
    if (comparison->step == STEP_CHECK)
        return comparison->is_urgent ? check_without_pause(comparison)
                                     : check_at_intervals(comparison);
    if (comparison->step != STEP_FOUND)
        return go_on_searching(comparison);
    if (comparison->is_urgent)
        end_urgency(comparison);
    return false;
}

static void advance(struct comparison *comparison)
{
    while (!comparison->is_done && take_step(comparison))
        ;
}

void comparison_begin_urgent(struct comparison *comparison,
                             enum comparison_reason reason)
{
    comparison->reason =
        comparison->is_urgent ? MAX(comparison->reason, reason) : reason;
    comparison->is_urgent = !comparison->is_done;
    comparison->urgent_rounds = URGENT_ROUNDS;
    advance(comparison);
}

bool comparison_is_urgent(const struct comparison *comparison)
{
    return comparison->is_urgent;
}

static void send_done(const struct comparison *comparison,
                      const struct member_record *member)
{
    coordinator_send(
        comparison->coord, member,
        &(struct message){.type = MESSAGE_RECORD_QUESTION,
                          .record_question = {
                              .attempt = coordinator_attempt(comparison->coord),
                              .is_done = true}});
}

/* The members keep their records open until we tell them that we are done. */
static void compare_last_calls(struct comparison *comparison)
{
    const struct cause *cause = coordinator_cause(comparison->coord);

    comparison->last_comparison_ms =
        MIN(comparison->last_comparison_ms,
            now_ms(comparison) + RECORD_ANSWER_TIMEOUT_MS / 2);
    if (!comparison->has_begun_last &&
        (comparison->final_members == comparison->recording_members ||
         coordinator_is_due(comparison->coord,
                            comparison->last_comparison_ms))) {
        comparison->has_begun_last = true;
        comparison_begin_urgent(comparison,
                                cause->in_collective == NOT_IN_COLLECTIVE
                                    ? COMPARE_CALLS
                                    : COMPARE_AFTER_FAILURE);
    }
    if (!comparison->has_begun_last || comparison->is_urgent)
        return;
    comparison->is_done = true;
    for (EACH_MEMBER_OF(member, comparison->coord))
        if (progress_covers(comparison->progress, member) &&
            comparison->members[member->placement.index].has_records)
            send_done(comparison, member);
}

bool comparison_delays_end(struct comparison *comparison)
{
    if (comparison->recording_members > 0 && !comparison->is_done)
        compare_last_calls(comparison);
    return comparison->recording_members > 0 && !comparison->is_done;
}

void comparison_tick(struct comparison *comparison)
{
    advance(comparison);
    if (coordinator_phase(comparison->coord) == PHASE_STOPPING)
        comparison_delays_end(comparison);
}

static void stop_awaiting(struct comparison *comparison,
                          struct recording_member *own)
{
    comparison->awaited_members -= own->is_awaited;
    own->is_awaited = false;
}

void comparison_handle_report(struct comparison *comparison,
                              const struct member_record *member,
                              const struct record_report *report)
{
    struct recording_member *own =
        &comparison->members[member->placement.index];
    bool is_answer = own->is_awaited && report->round == comparison->round;
    bool had_news = comparison->has_news;

    for (size_t i = 0; i < report->records.count; i++) {
        const struct rank_record *record = &report->records.items[i];
        int worker = record->rank - member->placement.first_rank;

        if (worker < 0 || worker >= member->joined.join.workers ||
            !records_add(comparison->records, record, is_answer))
            continue;
        comparison->has_news = true;
        comparison->cycle_search_ms = now_ms(comparison) + ARRIVAL_WAIT_MS;
    }
    if (comparison->has_news && !had_news)
        coordinator_wake_at(comparison->coord, now_ms(comparison));
    if (report->is_part)
        return;
    comparison->recording_members += !own->has_records;
    comparison->final_members += report->is_final && !own->is_final;
    own->has_records = true;
    own->is_final |= report->is_final;
    own->is_silent = false;
    if (is_answer)
        stop_awaiting(comparison, own);
    /* A step may look at every rank, so we take none for each report. */
    if (comparison->is_done)
        send_done(comparison, member);
    else if ((is_answer && comparison->awaited_members == 0) ||
             (report->is_final &&
              comparison->final_members == comparison->recording_members))
        coordinator_wake_at(comparison->coord, now_ms(comparison));
}

void comparison_go_on_without(struct comparison *comparison,
                              const struct member_record *member)
{
    struct recording_member *own =
        &comparison->members[member->placement.index];

    stop_awaiting(comparison, own);
    comparison->recording_members -= own->has_records;
    comparison->final_members -= own->is_final;
    *own = (struct recording_member){0};
}

const struct records *comparison_records(const struct comparison *comparison)
{
    return comparison->records;
}

const struct mismatch *
comparison_recent_mismatch(const struct comparison *comparison)
{
    const struct mismatch *mismatch = &comparison->mismatch;

    return mismatch->headline && records_lowest_count(mismatch->group) <
                                     mismatch->number + RECENT_CALLS
               ? mismatch
               : NULL;
}

struct comparison *comparison_create(struct progress *progress)
{
    struct comparison *comparison = xcalloc(1, sizeof(*comparison));

    comparison->progress = progress;
    comparison->coord = progress->coord;
    comparison->records = records_create(progress->world_size);
    comparison->members =
        xcalloc(progress->members + 1, sizeof(*comparison->members));
    comparison->checked_ms = LONG_AGO_MS;
    comparison->cycle_search_ms = comparison->last_comparison_ms = NEVER;
    return comparison;
}

void comparison_destroy(struct comparison *comparison)
{
    mismatch_clear(&comparison->mismatch);
    records_destroy(comparison->records);
    free(comparison->members);
    free(comparison);
}
