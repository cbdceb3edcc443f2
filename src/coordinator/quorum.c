/*
 * Never two worlds. Where another launcher could take over from us, we need a
 * quorum of the last attempt both to start the next and to renew any lease.
 */
#include <stdlib.h>

#include "src/coordinator/state.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* Nobody takes over from a daemon, and a fixed run restarts only with all. */
static bool is_needed(const struct run *run)
{
    return run->flexible && run->host && run->electorate.size > 0;
}

/* Its stand-in may have ended the run, which spares must not then repeat. */
static bool needs_a_witness(const struct run *run)
{
    return run->flexible && !run->host && run->successors;
}

bool quorum_is(const struct run *run, int votes, bool with_lowest)
{
    int size = run->electorate.size;

    /* The daemon may go on with any one member, so its stand-in needs all. */
    if (run->under_daemon)
        return run->host ? votes == size : votes > 0;
    return 2 * votes > size || (2 * votes == size && with_lowest);
}

void quorum_enrol(struct run *run, int size)
{
    strv_clear(&run->electorate.absent);
    run->electorate = (struct electorate){.size = size};
    for (EACH_SEAT(seat, &run->roster)) {
        seat->voter = seat->active;
        seat->lowest_voter = seat->active && seat->placement.index == 0;
    }
    quorum_measure_contact(run);
}

void quorum_note_leaving(struct run *run, const struct seat *seat)
{
    struct electorate *electorate = &run->electorate;

    if (!seat->voter)
        return;
    if (seat->goodbye_signal) {
        electorate->handed++;
        electorate->lowest_handed |= seat->lowest_voter;
        return;
    }

    const char *id = strv_push(&electorate->absent, seat->joined.join.id);
    if (seat->lowest_voter)
        electorate->lowest_absent = id;
}

/* Each absence gives the vote back once. */
void quorum_note_return(struct run *run, struct seat *seat)
{
    struct electorate *electorate = &run->electorate;

    for (size_t i = 0; i < electorate->absent.count; i++) {
        char *id = electorate->absent.items[i];

        if (!text_equal(id, seat->joined.join.id))
            continue;
        seat->voter = true;
        seat->lowest_voter = id == electorate->lowest_absent;
        *id = '\0';
    }
}

static bool count(const struct run *run, bool only_acked)
{
    int votes = run->electorate.handed;
    bool with_lowest = run->electorate.lowest_handed;

    for (EACH_SEAT(seat, &run->roster)) {
        if (!seat->voter ||
            (only_acked && !seat->acked && !seat->goodbye_signal))
            continue;
        votes++;
        with_lowest |= seat->lowest_voter;
    }
    return quorum_is(run, votes, with_lowest);
}

bool quorum_has_acked(const struct run *run)
{
    return !(is_needed(run) || needs_a_witness(run)) || count(run, true);
}

bool quorum_is_possible(const struct run *run)
{
    return !(is_needed(run) || needs_a_witness(run)) || count(run, false);
}

/* So that a run can lose its nodes one by one. A minority may not do this. */
bool quorum_strike_off(struct run *run, struct seat *seat, bool exited)
{
    bool voter = seat->voter;

    seat->voter = false;
    if (!exited && !quorum_is_possible(run)) {
        seat->voter = voter;
        return false;
    }
    run->electorate.size -= voter;
    return true;
}

struct contact_time {
    int64_t ms;
    bool lowest;
};

static int compare_latest_first(const void *a, const void *b)
{
    int64_t first = ((const struct contact_time *)a)->ms;
    int64_t second = ((const struct contact_time *)b)->ms;

    return (first < second) - (first > second);
}

void quorum_measure_contact(struct run *run)
{
    struct electorate *electorate = &run->electorate;
    int votes = electorate->handed, count = 0;
    bool with_lowest = electorate->lowest_handed;

    electorate->contact_ms = INT64_MAX;
    if (!is_needed(run) || quorum_is(run, votes, with_lowest))
        return;

    struct contact_time *times =
        xcalloc(roster_count(&run->roster), sizeof(*times));
    for (EACH_SEAT(seat, &run->roster))
        if (seat->voter)
            times[count++] = (struct contact_time){
                seat->goodbye_signal ? run->now_ms + run->lost_ms
                                     : seat->contact_ms,
                seat->lowest_voter};
    qsort(times, count, sizeof(*times), compare_latest_first);
    electorate->contact_ms = NO_CONTACT;
    for (int i = 0; i < count && electorate->contact_ms == NO_CONTACT; i++) {
        with_lowest |= times[i].lowest;
        if (quorum_is(run, ++votes, with_lowest))
            electorate->contact_ms = times[i].ms;
    }
    free(times);
}
