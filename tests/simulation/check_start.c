/* What must hold whenever a launcher starts its workers. */
#include <stdio.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "tests/simulation/world.h"

static int cohort_of(const char *run_instance_id)
{
    for (size_t i = 0; i < world.run_instance_ids.count; i++)
        if (streq(world.run_instance_ids.items[i], run_instance_id))
            return (int)i + 1;
    strv_push(&world.run_instance_ids, run_instance_id);
    return (int)world.run_instance_ids.count;
}

/* Late comers that start a run at a new daemon take the id of the old run. */
static void join_cohort(struct launcher *launcher, int cohort)
{
    launcher->cohort = cohort;
    for (EACH_LAUNCHER(other))
        world.beyond_rebuilding |= other->cohort && other->cohort != cohort &&
                                   !other->has_verdict && !other->finished &&
                                   !other->crashed;
}

void judge_order(struct launcher *launcher, const struct message *message)
{
    const struct run_state *order = &message->run_state;

    if (!order->run_instance_id ||
        (order->attempt == 0 && order->phase < PHASE_RUNNING))
        return;
    if (!launcher->cohort)
        join_cohort(launcher, cohort_of(order->run_instance_id));
    require(launcher->cohort == cohort_of(order->run_instance_id),
            "%s gets orders from another run", launcher->id);
    message_clear(&launcher->ordered);
    message_copy(&launcher->ordered, message);
    launcher->stood_by |= order->standby;
    launcher->has_verdict = order->phase == PHASE_OVER && !order->removed;
}

struct attempt *judge_find_attempt(int cohort, const struct run_state *order)
{
    for (int i = 0; i < world.attempt_count; i++) {
        struct attempt *attempt = world.attempts[i];

        if (attempt->cohort == cohort && attempt->number == order->attempt &&
            streq(attempt->membership_id,
                  order->membership_id ? order->membership_id : ""))
            return attempt;
    }
    return NULL;
}

static bool has_true_failure(const struct attempt *attempt)
{
    for (int i = 0; i < world.failure_count; i++)
        if (world.failures[i].attempt == attempt &&
            world.failures[i].blame != BLAME_STOPPED_BY_US &&
            !world.failures[i].from_loss)
            return true;
    return false;
}

/*
 * The newcomer may be out of reach by the time that the workers have stopped.
 */
static bool could_grow(const struct attempt *attempt)
{
    int arrived = 0;

    for (EACH_LAUNCHER(launcher))
        arrived += launcher->member != NULL;
    return attempt->nodes <
           MIN(arrived / world.scenario->tasks, world.scenario->max_nodes);
}

static void judge_succession(const struct attempt *last,
                             const struct attempt *next)
{
    const struct scenario *scenario = world.scenario;
    bool all_stay = !scenario_tolerates_node_loss(scenario) ||
                    (scenario->tame && !world.loss_until_ms && !world.doomed);

    require(next->number > last->number, "attempt %d follows attempt %d",
            next->number, last->number);
    require(next->restarts >= last->restarts, "a restart is given back");
    if (!all_stay)
        return;
    require(has_true_failure(last) || could_grow(last),
            "attempt %d follows no failure", next->number);
    for (int i = 0; i < world.failure_count; i++)
        require(world.failures[i].attempt != last || !world.failures[i].final,
                "a restart follows a final failure");
}

static struct attempt *open_attempt(int cohort, const struct run_state *order)
{
    struct attempt *attempt = xcalloc(1, sizeof(*attempt));
    const struct attempt *last = NULL;
    int failed = 0;

    attempt->cohort = cohort;
    attempt->number = order->attempt;
    attempt->restarts = order->restarts;
    attempt->members = order->placement.members;
    attempt->nodes = order->placement.group_world_size;
    snprintf(attempt->membership_id, NAME_SIZE, "%s",
             order->membership_id ? order->membership_id : "");
    for (int i = 0; i < world.attempt_count; i++) {
        if (world.attempts[i]->cohort != cohort)
            continue;
        last = world.attempts[i];
        failed += has_true_failure(last);
    }
    if (last)
        judge_succession(last, attempt);
    require(order->restarts <= failed, "%d restarts are spent on %d failures",
            order->restarts, failed);
    require(order->restarts <= world.scenario->max_restarts,
            "one restart too many");
    world.attempts[world.attempt_count++] = attempt;
    require(world.attempt_count < MAX_ATTEMPTS, "the run restarts for ever");
    return attempt;
}

static bool may_be_writing(const struct launcher *launcher)
{
    const struct workers *workers = &launcher->workers;

    /* Nothing can be done about a lost node's process that outlives SIGKILL. */
    if (workers->stuck && !workers->running && launcher->troubled_until_ms &&
        scenario_tolerates_node_loss(world.scenario))
        return false;
    return workers->left_processes && !workers->reaped;
}

struct attempt *judge_start(const struct launcher *launcher,
                            const struct run_state *order)
{
    struct attempt *attempt = judge_find_attempt(launcher->cohort, order);
    bool has_store = false;

    if (!attempt)
        attempt = open_attempt(launcher->cohort, order);
    require(!attempt->parts[launcher->index].started, "%s repeats attempt %d",
            launcher->id, order->attempt);
    require(!launcher->signalled, "%s starts workers after a signal",
            launcher->id);
    require(order->restarts == attempt->restarts,
            "%s counts the restarts differently", launcher->id);
    for (EACH_LAUNCHER(peer)) {
        if (peer->cohort == launcher->cohort && may_be_writing(peer))
            require(peer->attempt == attempt,
                    "%s starts attempt %d while %s has processes of attempt %d",
                    launcher->id, order->attempt, peer->id,
                    peer->attempt->number);
        has_store |= peer->store_port == order->store_port &&
                     peer->store_attempt >= order->attempt;
    }
    require(has_store && order->store_port, "attempt %d has no fresh store",
            order->attempt);
    judge_ranks(launcher, attempt, &order->placement);
    attempt->parts[launcher->index].started = true;
    attempt->parts[launcher->index].placement = order->placement;
    attempt->started++;
    attempt->last_start_ms = world.now_ms;
    return attempt;
}
