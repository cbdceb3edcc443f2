/* Simple questions about the coordinator's state, and its next deadline. */
#include "src/coordinator/internal.h"

#define MEMBERS_PER_MS_BETWEEN_TICKS 256

void coordinator_wake_at(struct coordinator *coord, int64_t deadline_ms)
{
    coord->deadline_ms = MIN(coord->deadline_ms, deadline_ms);
}

/* Returns whether that time has come. If not, it asks for a tick then. */
bool coordinator_is_due(struct coordinator *coord, int64_t due_ms)
{
    if (coord->now_ms < due_ms)
        coordinator_wake_at(coord, due_ms);
    return coord->now_ms >= due_ms;
}

/*
 * A tick looks at every member. If each member's event could have a tick of its
 * own, the cost would grow with the square of the run's size. So a large run
 * keeps this much time between ticks.
 */
int64_t coordinator_tick_interval_ms(const struct coordinator *coord)
{
    return roster_count(&coord->roster) / MEMBERS_PER_MS_BETWEEN_TICKS;
}

int64_t coordinator_deadline(const struct coordinator *coord)
{
    return MAX(coord->deadline_ms,
               coord->ticked_ms + coordinator_tick_interval_ms(coord));
}

/* Whether we are a launcher that coordinates while rendezvousd is away. */
bool coordinator_is_substitute(const struct coordinator *coord)
{
    return coord->policy.under_daemon && coord->embedding_member;
}

/* A job that has been cancelled or nears its time limit is not held. */
bool coordinator_may_hold(const struct coordinator *coord)
{
    return coord->policy.hold_ms > 0 && !coord->signal &&
           !coord->checkpoint_due && !coord->cannot_restart;
}

bool coordinator_is_held(const struct coordinator *coord)
{
    return coord->phase == PHASE_STOPPING && coord->current.is_held &&
           !coord->current.restarts_by_hand;
}

/*
 * A run that tolerates lost nodes restarts for those without using its budget.
 */
bool coordinator_may_restart(const struct coordinator *coord)
{
    if (coordinator_may_hold(coord) ||
        (coord->current.restarts_by_hand && !coord->cannot_restart &&
         !coord->signal))
        return true;
    return !coord->no_restart && (coord->policy.tolerates_node_loss ||
                                  coord->restarts < coord->policy.max_restarts);
}

/* Whether another launcher could take over from us. */
bool coordinator_uses_ballots(const struct coordinator *coord)
{
    return coord->policy.tolerates_node_loss && !coord->policy.under_daemon;
}

bool coordinator_may_change_nodes(const struct coordinator *coord)
{
    return coord->policy.tolerates_node_loss &&
           !coordinator_is_substitute(coord);
}

/* Unlike now_ms, this counts the time for which this process was stopped. */
int64_t coordinator_real_ms(const struct coordinator *coord)
{
    return coord->now_ms + coord->suspended_ms;
}

/*
 * Round 0 is each launcher's first check. Another follows each stop, and one
 * more the end of a hold, since the user may have mended the node. The number
 * follows from the attempt's, so that a new coordinator asks for the same one.
 * A job that Slurm is about to end has no time for checks.
 */
int64_t coordinator_health_round(const struct coordinator *coord)
{
    const struct attempt_state *current = &coord->current;

    if (coord->phase != PHASE_STOPPING || coord->signal ||
        coord->checkpoint_due)
        return 0;
    return 2LL * coord->attempt + 1 +
           (current->is_held && current->restarts_by_hand);
}

void coordinator_note_steps(struct coordinator *coord, int64_t steps)
{
    struct attempt_state *current = &coord->current;

    if (steps <= current->steps)
        return;
    if (current->steps == 0)
        current->first_step_ms = coord->now_ms;
    current->steps = steps;
    current->last_step_ms = coord->now_ms;
}

bool coordinator_is_saving(const struct coordinator *coord)
{
    return coord->current.is_saving;
}

void coordinator_delay_start(struct coordinator *coord, int64_t until_ms)
{
    coord->first_start_ms = MAX(coord->first_start_ms, until_ms);
}

struct served_run coordinator_served_run(const struct coordinator *coord)
{
    return (struct served_run){
        .state = coordinator_is_new(coord)       ? SERVES_NO_RUN
                 : coord->phase == PHASE_JOINING ? SERVES_ELECTION
                                                 : SERVES_COORDINATOR,
        .voter_set = coord->voters.ballot.ballot.current.number};
}

int coordinator_member_count(const struct coordinator *coord)
{
    return roster_count(&coord->roster);
}

enum phase coordinator_phase(const struct coordinator *coord)
{
    return coord->phase;
}

bool coordinator_has_workers(const struct coordinator *coord)
{
    return coord->phase == PHASE_RUNNING || coord->phase == PHASE_STOPPING;
}

const struct roster *coordinator_roster(const struct coordinator *coord)
{
    return &coord->roster;
}

const struct cause *coordinator_cause(const struct coordinator *coord)
{
    return &coord->current.cause;
}

int64_t coordinator_now_ms(const struct coordinator *coord)
{
    return coord->now_ms;
}

int coordinator_attempt(const struct coordinator *coord)
{
    return coord->attempt;
}

int coordinator_active_members(const struct coordinator *coord)
{
    return coord->active_members;
}

int coordinator_exited_members(const struct coordinator *coord)
{
    return coord->current.exited_members;
}

bool coordinator_may_be_stale(struct coordinator *coord)
{
    if (!coord->substitute_ms)
        return false;
    for (EACH_ACTIVE_MEMBER(member, &coord->roster))
        if (member->confirmed_ms < coord->substitute_ms)
            return true;
    coord->substitute_ms = 0;
    return false;
}

bool coordinator_has_member(const struct coordinator *coord, const char *id)
{
    return roster_find(&coord->roster, id) != NULL;
}

bool coordinator_is_empty(const struct coordinator *coord)
{
    return !coord->roster.members;
}

bool coordinator_is_unused(const struct coordinator *coord)
{
    return coordinator_is_empty(coord) &&
           coord->now_ms >= coord->remember_until_ms;
}

bool coordinator_is_new(const struct coordinator *coord)
{
    return coord->phase == PHASE_JOINING && coord->joining.rejoined == 0;
}

bool coordinator_all_have_verdict(const struct coordinator *coord)
{
    return coord->phase == PHASE_OVER &&
           coord->members_with_verdict == roster_count(&coord->roster);
}
