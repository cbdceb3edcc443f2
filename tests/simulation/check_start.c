/* What must hold whenever a launcher starts its workers. */
#include <stdio.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "tests/simulation/world.h"

/*
 * Fresh launchers that start a run of their own at a restarted daemon take the
 * old run's key. The old run's members can then no longer come back. That
 * excuses a run with spares only if none of them could have prevented it.
 */
static void join_run_instance(struct sim_launcher *launcher, int run_instance)
{
    launcher->run_instance = run_instance;
    launcher->joined_ms = world.now_ms;
    for (EACH_LAUNCHER(other)) {
        if (!other->run_instance || other->run_instance == run_instance ||
            other->has_verdict || other->finished || other->crashed)
            continue;
        world.unrecoverable = true;
        if (!world.unheeded_survivors[MAX(run_instance, other->run_instance)])
            excuse_run(EXCUSE_FRESH_RUN);
    }
}

void check_run_state(struct sim_launcher *launcher,
                     const struct message *message)
{
    const struct run_state *state = &message->run_state;

    if (!state->run_instance_id ||
        (state->attempt == 0 && state->phase < PHASE_RUNNING))
        return;
    if (!launcher->run_instance) {
        join_run_instance(launcher, run_instance_of(state->run_instance_id));
        launcher->joined_attempt =
            state->attempt + (state->phase > PHASE_RUNNING);
    }
    require(launcher->run_instance == run_instance_of(state->run_instance_id),
            "%s gets the state of another run", launcher->id);
    message_clear(&launcher->run_state_seen);
    message_copy(&launcher->run_state_seen, message);
    launcher->stood_by |= state->standby;
    launcher->has_verdict = state->phase == PHASE_OVER && !state->removed;
}

struct sim_attempt *attempt_find(int run_instance,
                                 const struct run_state *state)
{
    for (int i = 0; i < world.attempt_count; i++) {
        struct sim_attempt *attempt = world.attempts[i];

        if (attempt->run_instance == run_instance &&
            attempt->number == state->attempt &&
            streq(attempt->membership_id,
                  state->membership_id ? state->membership_id : ""))
            return attempt;
    }
    return NULL;
}

static bool has_true_failure(const struct sim_attempt *attempt)
{
    for (int i = 0; i < world.failure_count; i++)
        if (world.failures[i].attempt == attempt &&
            failure_is_true(&world.failures[i]))
            return true;
    return false;
}

/* A spare takes the place of an unfit node for free. */
static bool may_spend_restart(const struct sim_attempt *attempt)
{
    for (int i = 0; i < world.failure_count; i++)
        if (world.failures[i].attempt == attempt &&
            failure_is_true(&world.failures[i]) &&
            !world.failures[i].node_is_unfit)
            return true;
    return false;
}

/*
 * Whether enough launchers exist for a larger attempt. The next attempt need
 * not be larger, since a new node may be out of reach again when it begins.
 */
static bool could_grow(const struct sim_attempt *attempt)
{
    int arrived = 0;

    for (EACH_LAUNCHER(launcher))
        arrived += launcher->io != NULL;
    return attempt->nodes <
           MIN(arrived / world.scenario->tasks, world.scenario->max_nodes);
}

static void check_next_attempt(const struct sim_attempt *last,
                               struct sim_attempt *next)
{
    const struct scenario *scenario = world.scenario;
    bool all_stay = !scenario_tolerates_node_loss(scenario) ||
                    (scenario->survivable && !world.loss_until_ms &&
                     !world.ended_by_signal);

    require(next->number > last->number, "attempt %d follows attempt %d",
            next->number, last->number);
    require(next->restarts >= last->restarts, "a restart is given back");
    /*
     * If the coordinator is replaced while it stops a run for its failed
     * shards, the new one does not learn why, and gives those shards another
     * attempt.
     */
    if (!all_stay || world.restarted_by_hand ||
        (last->ended_with_failed_shards && world.disturbed))
        return;
    next->replaces_straggler = !has_true_failure(last) && !could_grow(last);
    require(!next->replaces_straggler || attempt_has_straggler(last),
            "attempt %d follows no failure", next->number);
    for (int i = 0; i < world.failure_count; i++)
        require(world.failures[i].attempt != last || !world.failures[i].final ||
                    world.failures[i].node_is_unfit,
                "a restart follows a final failure");
}

static struct sim_attempt *open_attempt(int run_instance,
                                        const struct run_state *state)
{
    struct sim_attempt *attempt = xcalloc(1, sizeof(*attempt));
    const struct sim_attempt *last = NULL;
    int failed = 0;

    attempt->run_instance = run_instance;
    attempt->number = state->attempt;
    attempt->first_start_ms = world.now_ms;
    attempt->restarts = state->restarts;
    attempt->members =
        state->placement.group_world_size * world.scenario->tasks;
    attempt->nodes = state->placement.group_world_size;
    snprintf(attempt->membership_id, NAME_SIZE, "%s",
             state->membership_id ? state->membership_id : "");
    for (int i = 0; i < world.attempt_count; i++) {
        if (world.attempts[i]->run_instance != run_instance)
            continue;
        last = world.attempts[i];
        failed += may_spend_restart(last);
    }
    if (last)
        check_next_attempt(last, attempt);
    require(!world.cancelled_while_steady,
            "attempt %d starts while all launchers are being signalled",
            state->attempt);
    require(state->restarts <= failed, "%d restarts are spent on %d failures",
            state->restarts, failed);
    require(state->restarts <= world.scenario->max_restarts,
            "one restart too many");
    world.attempts[world.attempt_count++] = attempt;
    require(world.attempt_count < MAX_ATTEMPTS, "the run restarts for ever");
    return attempt;
}

struct sim_attempt *check_start(const struct sim_launcher *launcher,
                                const struct run_state *state)
{
    struct sim_attempt *attempt = attempt_find(launcher->run_instance, state);
    bool has_store = false;

    if (!attempt)
        attempt = open_attempt(launcher->run_instance, state);
    require(!attempt->parts[launcher->index].started, "%s repeats attempt %d",
            launcher->id, state->attempt);
    require(!launcher->signalled, "%s starts workers after a signal",
            launcher->id);
    require(state->restarts == attempt->restarts,
            "%s counts the restarts differently", launcher->id);
    check_one_world(launcher, attempt);
    for (EACH_LAUNCHER(peer))
        has_store |= peer->store_port == state->store_port &&
                     peer->store_attempt >= state->attempt;
    require(has_store && state->store_port, "attempt %d has no fresh store",
            state->attempt);
    stragglers_check_start(launcher, attempt);
    check_ranks(launcher, attempt, &state->placement);
    attempt->parts[launcher->index].started = true;
    attempt->parts[launcher->index].placement = state->placement;
    attempt->started++;
    attempt->last_start_ms = world.now_ms;
    return attempt;
}
