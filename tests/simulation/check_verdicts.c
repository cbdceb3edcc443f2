/* What must hold once nothing more happens. */
#include "src/util/clock.h"
#include "src/util/str.h"
#include "src/wire/timing.h"
#include "tests/simulation/world.h"

static bool blames_a_worker(const struct cause *cause)
{
    return cause->kind != CAUSE_NONE && cause->rank != NO_RANK;
}

/* Whether the coordinator must have waited for its last word. */
static bool stayed_in_touch(const struct launcher *launcher)
{
    int patience_ms = MIN(world.scenario->node_timeout_ms, SILENCE_WARNING_MS);

    if (launcher->ordered.run_state.standby &&
        launcher->troubled_until_ms >= world.first_verdict_ms)
        return false;
    if (launcher->crashed || launcher->forsaken || world.coordinator_died ||
        world.beyond_rebuilding)
        return false;
    return !launcher->troubled_until_ms ||
           (world.scenario->mild && !world.force_quit &&
            launcher->longest_outage_ms <= harmless_outage_ms(patience_ms));
}

static bool could_miss_verdict(const struct launcher *launcher)
{
    /* A rebuilt run does not know of those who stand by until they call. */
    if (launcher->ordered.run_state.standby)
        return launcher->troubled_until_ms >= world.first_verdict_ms;
    return launcher->troubled_until_ms >= world.first_verdict_ms &&
           (!world.scenario->daemon ||
            launcher->longest_outage_ms > harmless_outage_ms(FINISHED_KEPT_MS));
}

static void judge_agreement(const struct launcher *a, const struct launcher *b)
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

/* A report tells a failure's age, so its time in transit is the error. */
static bool explains_more(const struct failure *failure,
                          const struct failure *blamed)
{
    if (failure->blame != blamed->blame)
        return failure->blame > blamed->blame;
    return failure->at_ms + failure->launcher->slowest_report_ms <
           blamed->at_ms;
}

static void judge_blame(const struct launcher *launcher)
{
    const struct run_state *verdict = &launcher->verdict.run_state;
    const struct failure *blamed = &world.failures[verdict->cause.line];

    require(blamed->attempt->number == verdict->attempt,
            "the verdict blames an earlier attempt");
    for (int i = 0; i < world.failure_count && !world.force_quit; i++) {
        const struct failure *failure = &world.failures[i];

        require(failure->attempt != blamed->attempt ||
                    !stayed_in_touch(failure->launcher) ||
                    !explains_more(failure, blamed),
                "the verdict blames %s, but %s failed first",
                blamed->launcher->id, failure->launcher->id);
    }
}

static void judge_success(const struct launcher *launcher)
{
    const struct attempt *attempt =
        judge_find_attempt(launcher->cohort, &launcher->verdict.run_state);

    require(attempt && attempt->succeeded == attempt->members,
            "%s exits 0, but not every worker did", launcher->id);
}

static void judge_stopped_count(const struct launcher *launcher)
{
    const struct run_state *verdict = &launcher->verdict.run_state;
    const struct attempt *attempt =
        judge_find_attempt(launcher->cohort, verdict);
    int all_processes_gone = attempt ? attempt->stopped_workers : 0;

    require(verdict->stopped_workers <= all_processes_gone,
            "the verdict counts %d stopped workers of %d",
            verdict->stopped_workers, all_processes_gone);
}

/* Whether the run would have ended badly on a perfect network too. */
static bool was_doomed(void)
{
    bool failed = false, stuck = false;

    for (int i = 0; i < world.failure_count; i++) {
        const struct failure *failure = &world.failures[i];

        if (failure->blame == BLAME_STOPPED_BY_US || failure->from_loss)
            continue;
        failed = true;
        if (failure->final ||
            failure->attempt->restarts == world.scenario->max_restarts)
            return true;
    }
    for (EACH_LAUNCHER(peer))
        stuck |= peer->workers.stuck;
    return world.doomed ||
           (stuck && (failed || scenario_tolerates_node_loss(world.scenario)));
}

static void judge_tame_run(const struct launcher *launcher)
{
    const struct cause *cause = &launcher->verdict.run_state.cause;
    bool may_be_left_out = world.scenario->min_nodes < world.scenario->nodes;

    if (cause->kind == CAUSE_NONE || was_doomed() ||
        (may_be_left_out && !launcher->cohort) ||
        (world.success_told && could_miss_verdict(launcher)))
        return;
    require(false, "%s ends a healthy run: %s", launcher->id,
            cause->message ? cause->message : "it has restarts left");
}

static void judge_loss(const struct launcher *launcher)
{
    const char *node = launcher->verdict.run_state.cause.node;
    bool excused = !node;

    for (EACH_LAUNCHER(peer))
        excused |= streq(peer->node_name, node) &&
                   (!stayed_in_touch(peer) || !peer->has_verdict);
    require(excused, "%s counts as lost, but was in touch", node);
}

static void judge_shared_verdict(const struct launcher *launcher)
{
    const struct cause *cause = &launcher->verdict.run_state.cause;

    for (EACH_LAUNCHER(peer))
        if (peer->cohort == launcher->cohort && stayed_in_touch(peer) &&
            !(world.doomed && world.stand_ins &&
              peer->ordered.run_state.attempt !=
                  launcher->ordered.run_state.attempt) &&
            !(peer->signalled &&
              scenario_tolerates_node_loss(world.scenario)) &&
            (peer->has_verdict || !could_miss_verdict(peer)))
            judge_agreement(launcher, peer);
    judge_stopped_count(launcher);
    if (cause->kind == CAUSE_NODE_LOST &&
        !scenario_tolerates_node_loss(world.scenario))
        judge_loss(launcher);
    else if (blames_a_worker(cause))
        judge_blame(launcher);
}

void judge_verdicts(void)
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
            judge_success(launcher);
        if (launcher->has_verdict && stayed_in_touch(launcher))
            judge_shared_verdict(launcher);
        if (world.scenario->tame && !world.beyond_rebuilding &&
            !launcher->forsaken)
            judge_tame_run(launcher);
    }
}
