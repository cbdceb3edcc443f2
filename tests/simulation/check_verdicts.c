/*
 * What must hold of the verdicts once nothing more happens. A launcher that an
 * outage may have kept from hearing the coordinator is excused from agreeing.
 */
#include "src/util/clock.h"
#include "src/util/str.h"
#include "src/wire/timing.h"
#include "tests/simulation/world.h"

/* A daemon keeps a verdict for at least this long, as hosted_run.c promises. */
#define FINISHED_KEPT_MS 60000

static bool blames_a_worker(const struct cause *cause)
{
    return cause->kind != CAUSE_NONE && cause->rank != NO_RANK &&
           cause->exit_code != EXIT_SHARD_FAILED;
}

/* Whether the coordinator must have waited for this launcher's final state. */
static bool stayed_connected(const struct sim_launcher *launcher)
{
    int silence_limit_ms =
        MIN(world.scenario->node_timeout_ms, SILENCE_WARNING_MS);

    if (launcher->run_state_seen.run_state.standby &&
        launcher->outage_until_ms >= world.first_verdict_ms)
        return false;
    if (launcher->crashed || launcher->may_be_dropped ||
        world.coordinator_died || world.unrecoverable)
        return false;
    return !launcher->outage_until_ms ||
           (world.scenario->lossless && !world.force_quit &&
            launcher->longest_outage_ms <=
                harmless_outage_ms(silence_limit_ms));
}

static bool could_miss_verdict(const struct sim_launcher *launcher)
{
    /* A rebuilt run does not know of a spare until that has rejoined. */
    if (launcher->run_state_seen.run_state.standby)
        return launcher->outage_until_ms >= world.first_verdict_ms;
    return launcher->outage_until_ms >= world.first_verdict_ms &&
           (!world.scenario->daemon ||
            launcher->longest_outage_ms > harmless_outage_ms(FINISHED_KEPT_MS));
}

static void check_same_verdict(const struct sim_launcher *a,
                               const struct sim_launcher *b)
{
    const struct run_state *x = &a->verdict.run_state,
                           *y = &b->verdict.run_state;

    require(x->attempt == y->attempt && x->signal == y->signal &&
                x->cause.kind == y->cause.kind &&
                x->cause.exit_code == y->cause.exit_code &&
                x->cause.rank == y->cause.rank &&
                streq(x->cause.message, y->cause.message),
            "%s and %s have different verdicts", a->id, b->id);
}

/*
 * A member_state gives a failure's age, so the coordinator dates the failure
 * late by the time that the message was in transit.
 */
static bool explains_more(const struct sim_failure *failure,
                          const struct sim_failure *blamed)
{
    if (failure->blame != blamed->blame)
        return failure->blame > blamed->blame;
    return failure->at_ms + failure->launcher->slowest_state_ms < blamed->at_ms;
}

static void check_blame(const struct sim_launcher *launcher)
{
    const struct run_state *verdict = &launcher->verdict.run_state;
    const struct sim_failure *blamed = &world.failures[verdict->cause.line];

    require(blamed->attempt->number == verdict->attempt,
            "the verdict blames an earlier attempt");
    for (int i = 0; i < world.failure_count && !world.force_quit; i++) {
        const struct sim_failure *failure = &world.failures[i];
        bool has_left = failure->launcher->signalled &&
                        failure->launcher->finished_ms + PROPAGATION_MS <
                            launcher->finished_ms;

        require(failure->attempt != blamed->attempt || has_left ||
                    !stayed_connected(failure->launcher) ||
                    !explains_more(failure, blamed),
                "the verdict blames %s, but %s failed first",
                blamed->launcher->id, failure->launcher->id);
    }
}

static void check_success(const struct sim_launcher *launcher)
{
    const struct sim_attempt *attempt =
        attempt_find(launcher->run_instance, &launcher->verdict.run_state);

    /* A --shards run may succeed without the workers of its lost nodes. */
    if (world.scenario->shards) {
        shards_check_success(launcher);
        return;
    }
    require(attempt && attempt->succeeded == attempt->members,
            "%s exits 0, but not every worker did", launcher->id);
    if (attempt)
        stragglers_check_success(attempt);
}

static void check_stopped_count(const struct sim_launcher *launcher)
{
    const struct run_state *verdict = &launcher->verdict.run_state;
    const struct sim_attempt *attempt =
        attempt_find(launcher->run_instance, verdict);
    int stopped = attempt ? attempt->stopped_workers : 0;

    require(verdict->stopped_workers <= stopped,
            "the verdict counts %d stopped workers of %d",
            verdict->stopped_workers, stopped);
}

static void check_survival(const struct sim_launcher *launcher)
{
    const struct cause *cause = &launcher->verdict.run_state.cause;
    bool may_be_left_out = world.scenario->min_nodes < world.scenario->nodes;

    if (cause->kind == CAUSE_NONE || world.ended_by_signal ||
        run_had_to_fail() ||
        (world.scenario->broken_shards &&
         cause->exit_code == EXIT_SHARD_FAILED) ||
        (may_be_left_out && !launcher->run_instance) ||
        (world.success_sent && could_miss_verdict(launcher)))
        return;
    require(false, "%s ends a healthy run: %s", launcher->id,
            cause->message ? cause->message : "it has restarts left");
}

static void check_loss(const struct sim_launcher *launcher)
{
    const char *node = launcher->verdict.run_state.cause.node;
    bool excused = !node;

    for (EACH_LAUNCHER(peer))
        excused |= streq(peer->node_name, node) &&
                   (!stayed_connected(peer) || !peer->has_verdict);
    require(excused, "%s counts as lost, but was in touch", node);
}

static void check_shared_verdict(const struct sim_launcher *launcher)
{
    const struct cause *cause = &launcher->verdict.run_state.cause;

    for (EACH_LAUNCHER(peer))
        if (peer->run_instance == launcher->run_instance &&
            stayed_connected(peer) &&
            !(world.ended_by_signal && world.substitutes &&
              peer->run_state_seen.run_state.attempt !=
                  launcher->run_state_seen.run_state.attempt) &&
            !(peer->signalled &&
              scenario_tolerates_node_loss(world.scenario)) &&
            (peer->has_verdict || !could_miss_verdict(peer)))
            check_same_verdict(launcher, peer);
    check_stopped_count(launcher);
    if (cause->kind == CAUSE_NODE_LOST &&
        !scenario_tolerates_node_loss(world.scenario))
        check_loss(launcher);
    else if (blames_a_worker(cause))
        check_blame(launcher);
}

void check_verdicts(void)
{
    for (EACH_LAUNCHER(launcher))
        require(launcher->finished || launcher->crashed, "%s never finishes",
                launcher->id);
    for (EACH_LAUNCHER(launcher)) {
        if (!launcher->finished)
            continue;
        if (launcher->has_verdict &&
            launcher->verdict.run_state.cause.kind == CAUSE_NONE &&
            !launcher->verdict.run_state.signal)
            check_success(launcher);
        if (launcher->has_verdict && stayed_connected(launcher))
            check_shared_verdict(launcher);
        if (world.scenario->survivable && !world.unrecoverable &&
            !launcher->may_be_dropped &&
            !(world.excuse && scenario_tolerates_node_loss(world.scenario)))
            check_survival(launcher);
    }
}
