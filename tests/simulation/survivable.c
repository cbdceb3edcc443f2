/*
 * Decides which faults a run with spares, MIN:MAX or shards must survive. The
 * rules are written out again here and share no code with the coordinator, so
 * that a mistake there cannot excuse itself.
 *
 * Every outage must be survived if it ends well within the join timeout. A loss
 * for good is judged as it happens. Who votes at that moment may depend on a
 * race, so the judgement takes the worst case: whoever may still be a voter
 * counts against the run, and only a launcher that surely is one counts for it.
 */
#include "src/util/str.h"
#include "src/wire/timing.h"
#include "tests/simulation/world.h"

/* The coordinator and its five failover candidates. */
#define POSSIBLE_COORDINATORS 6

/* The launchers of a run, as they would vote after a loss. */
struct votes {
    int possible, sure;
    int sure_working;
    bool with_rank_0, with_coordinator;
};

static const struct sim_attempt *current_attempt(void)
{
    for (int i = world.attempt_count - 1; i >= 0; i--)
        if (world.attempts[i]->run_instance == judged_run_instance())
            return world.attempts[i];
    return NULL;
}

int judged_run_instance(void)
{
    return world.attempt_count ? world.attempts[0]->run_instance : 0;
}

void excuse_run(enum excuse excuse)
{
    if (world.excuse)
        return;
    world_trace("from now on the run may end, since %s", excuse_text(excuse));
    world.excuse = excuse;
}

const char *excuse_text(enum excuse excuse)
{
    static const char *const texts[EXCUSE_COUNT] = {
        [EXCUSE_NONE] = "nothing excuses it",
        [EXCUSE_NOT_BEGUN] = "a node was lost before the run had begun",
        [EXCUSE_TOO_FEW_NODES] = "too few nodes are left",
        [EXCUSE_NO_QUORUM] = "the launchers that are left may be no quorum",
        [EXCUSE_DAEMON_FORGOT] = "the daemon restarted as the nodes changed",
        [EXCUSE_LONG_OUTAGE] = "an outage lasts nearly the join timeout",
        [EXCUSE_STOPPED] = "a signal stops the whole run",
        [EXCUSE_FRESH_RUN] = "unreachable launchers began a run of their own",
        [EXCUSE_FAILURE] = "a failure leaves no way to restart",
    };

    return texts[excuse];
}

bool launcher_is_in_run(const struct sim_launcher *launcher)
{
    return launcher->io && !launcher->finished && !launcher->signalled &&
           launcher->run_instance &&
           world.now_ms >= launcher->joined_ms + PROPAGATION_MS;
}

static bool stays(const struct sim_launcher *launcher, const bool *gone)
{
    return !gone[launcher->node] && launcher_is_in_run(launcher) &&
           launcher->run_instance == judged_run_instance() &&
           !node_has_lost_a_task(launcher);
}

bool node_has_lost_a_task(const struct sim_launcher *launcher)
{
    for (EACH_LAUNCHER(peer))
        if (peer->node == launcher->node &&
            peer->generation == launcher->generation &&
            (peer->crashed || peer->signalled))
            return true;
    return false;
}

static int count_whole_nodes(const bool *gone)
{
    int tasks[DAEMON_NODE] = {0}, count = 0;

    for (EACH_LAUNCHER(launcher))
        if (stays(launcher, gone))
            count += ++tasks[launcher->node] == world.scenario->tasks;
    return count;
}

static bool would_grow(void)
{
    const bool none[DAEMON_NODE] = {0};

    return current_attempt()->nodes <
           MIN(count_whole_nodes(none), world.scenario->max_nodes);
}

bool run_is_steady(void)
{
    const struct sim_attempt *attempt = current_attempt();

    if (!attempt || attempt->started < attempt->members ||
        attempt_has_straggler(attempt) || would_grow() ||
        world.now_ms < attempt->last_start_ms + PROPAGATION_MS)
        return false;
    for (EACH_LAUNCHER(launcher)) {
        const struct sim_workers *workers = &launcher->workers;

        /* A launcher that has yet to join could make the run grow. */
        if (!attempt->parts[launcher->index].started) {
            if (!launcher->finished && !launcher->crashed &&
                !(launcher->run_state_seen.run_state.standby &&
                  launcher_is_in_run(launcher)))
                return false;
        } else if (!workers->running || workers->stopping || workers->failed ||
                   workers->stuck || launcher->shards.over) {
            return false;
        }
    }
    return true;
}

bool run_is_settled(void)
{
    return world.now_ms >= world.trouble.until_ms;
}

/* A run drops a launcher only after an outage has lasted for some time. */
static bool may_have_been_dropped(const struct sim_launcher *launcher)
{
    const struct trouble *trouble = &world.trouble;

    return !run_is_settled() && trouble->cut_off[launcher->node] &&
           MIN(world.now_ms, trouble->healed_ms) - trouble->first_outage_ms >
               harmless_outage_ms(scenario_silence_limit_ms(world.scenario));
}

static bool may_be_voter(const struct sim_launcher *launcher)
{
    return launcher->io ||
           (!run_is_settled() && launcher->exited_ms >= world.trouble.since_ms);
}

static struct votes count_votes(const bool *gone, bool by_signal)
{
    const struct sim_attempt *attempt = current_attempt();
    struct votes votes = {0};

    for (EACH_LAUNCHER(launcher)) {
        bool works = attempt->parts[launcher->index].started;

        votes.possible += may_be_voter(launcher);
        if (!stays(launcher, gone) || may_have_been_dropped(launcher))
            continue;
        /* A signal to all who are connected looks like one to the whole run. */
        if (by_signal && !run_is_settled() &&
            world.trouble.cut_off[launcher->node])
            continue;
        votes.sure++;
        votes.sure_working += works;
        votes.with_rank_0 |=
            works && attempt->parts[launcher->index].placement.index == 0;
        votes.with_coordinator |= launcher_has_server(launcher);
    }
    return votes;
}

static bool leaves_quorum(const bool *gone, enum loss loss)
{
    const struct sim_attempt *attempt = current_attempt();
    struct votes votes = count_votes(gone, loss == LOSS_BY_SIGNAL);
    bool is_steady = run_is_settled() && run_is_steady();

    /*
     * A closed port or a farewell shows that the launcher is on no other side.
     */
    if (!world.scenario->daemon && loss != LOSS_IN_SILENCE && run_is_settled())
        return votes.sure > 0;
    /* The only working node may be about to hand its ranks to the lost one. */
    if (votes.sure_working == 0 || (!is_steady && attempt->nodes == 1))
        return false;
    if (world.scenario->daemon)
        return true;
    if (votes.possible - votes.sure >= POSSIBLE_COORDINATORS &&
        !(votes.with_coordinator && run_is_settled()))
        return false;
    return 2 * votes.sure > votes.possible ||
           (is_steady &&
            (votes.sure_working == attempt->members ||
             (2 * votes.sure == votes.possible && votes.with_rank_0)));
}

static bool run_has_begun(void)
{
    const struct sim_attempt *first = world.attempts[0];

    return world.attempt_count > 0 &&
           world.now_ms >= first->first_start_ms + PROPAGATION_MS;
}

enum excuse judge_loss(const bool *nodes, enum loss loss)
{
    const struct scenario *scenario = world.scenario;

    /* A signal ends a run of fixed size, even one with --shards. */
    if (loss == LOSS_BY_SIGNAL && !scenario_is_elastic(scenario))
        return EXCUSE_STOPPED;
    if (!run_has_begun())
        return EXCUSE_NOT_BEGUN;
    if (!scenario_tolerates_node_loss(scenario) ||
        count_whole_nodes(nodes) < (scenario->shards ? 1 : scenario->min_nodes))
        return EXCUSE_TOO_FEW_NODES;
    if (!run_is_settled() && world.trouble.daemon_restarted)
        return EXCUSE_DAEMON_FORGOT;
    return leaves_quorum(nodes, loss) ? EXCUSE_NONE : EXCUSE_NO_QUORUM;
}

/*
 * A daemon keeps nothing on disk. If it dies after telling only some launchers
 * of a new choice of nodes, the next daemon cannot know who was chosen.
 */
void survivable_note_daemon_death(void)
{
    for (EACH_LAUNCHER(launcher)) {
        const struct run_state *seen = &launcher->run_state_seen.run_state;
        int told = 0;

        if (!seen->membership_id || seen->standby ||
            (current_attempt() && seen->attempt < current_attempt()->number))
            continue;
        for (EACH_LAUNCHER(peer))
            told += !peer->run_state_seen.run_state.standby &&
                    streq(peer->run_state_seen.run_state.membership_id,
                          seen->membership_id) &&
                    peer->run_state_seen.run_state.placement.members ==
                        seen->placement.members;
        if (told < seen->placement.members)
            excuse_run(EXCUSE_DAEMON_FORGOT);
    }
}

bool run_can_lose_daemon(void)
{
    return run_is_steady() && (current_attempt()->nodes > 1 ||
                               !scenario_tolerates_node_loss(world.scenario));
}

/* A fault that comes once all have heard the verdict can excuse nothing. */
static bool run_is_over(void)
{
    return world.now_ms - PROPAGATION_MS > world.verdict_ms;
}

/*
 * The run needs this long to notice a silence, and to go on without the node.
 */
static int64_t reaction_ms(bool to_silence)
{
    const struct scenario *scenario = world.scenario;
    /*
     * A daemon times all silence anew when a member is back from a substitute.
     */
    int timeouts = !to_silence ? 0 : scenario->daemon ? 2 : 1;

    return timeouts * fenced_after_ms(scenario->node_timeout_ms) +
           scenario->stop_ms + recovery_ms(scenario);
}

static struct trouble *extend_trouble(int64_t until_ms, bool hits_nodes)
{
    struct trouble *trouble = &world.trouble;

    if (run_is_settled())
        *trouble = (struct trouble){.since_ms = world.now_ms};
    trouble->until_ms = MAX(trouble->until_ms, until_ms);
    trouble->hits_nodes |= hits_nodes;
    return trouble;
}

void survivable_note_loss(const bool *nodes, enum loss loss)
{
    enum excuse excuse = judge_loss(nodes, loss);
    /* The run may be unable to drop the launcher until an outage has ended. */
    int64_t from_ms = MAX(world.now_ms, world.trouble.healed_ms);

    if (run_is_over())
        return;
    if (excuse)
        excuse_run(excuse);
    extend_trouble(
        from_ms + reaction_ms(loss == LOSS_IN_SILENCE || !run_is_settled()),
        true)
        ->has_loss = true;
}

void survivable_note_outage(const bool *nodes, const struct fault *fault)
{
    const struct scenario *scenario = world.scenario;
    int64_t end_ms = world.now_ms + fault->length_ms;
    bool is_harmless =
        run_is_settled() &&
        fault->length_ms <=
            harmless_outage_ms(scenario_silence_limit_ms(scenario));

    if (run_is_over())
        return;

    /*
     * A launcher that is cut off as it leaves may never say so to anyone, and
     * an outage may hide a port that has only just been closed.
     */
    for (EACH_LAUNCHER(launcher)) {
        bool gone[DAEMON_NODE + 1] = {0};
        bool is_leaving =
            launcher->signalled && launcher->io && !launcher->finished;

        gone[launcher->node] = true;
        if ((is_leaving &&
             (nodes[launcher->node] || launcher_has_server(launcher))) ||
            (launcher->crashed &&
             world.now_ms < launcher->exited_ms + PROPAGATION_MS))
            survivable_note_loss(gone, LOSS_IN_SILENCE);
    }

    struct trouble *trouble = extend_trouble(
        end_ms + (is_harmless ? recovery_ms(scenario) : reaction_ms(true)),
        fault->kind != FAULT_DAEMON_RESTART &&
            fault->kind != FAULT_DAEMON_PARTITION);
    if (!trouble->healed_ms)
        trouble->first_outage_ms = world.now_ms;
    trouble->healed_ms = MAX(trouble->healed_ms, end_ms);
    for (EACH_LAUNCHER(launcher))
        trouble->cut_off[launcher->node] |=
            nodes[launcher->node] ||
            (fault->kind == FAULT_LINK && launcher_has_server(launcher));
    trouble->daemon_restarted |= fault->kind == FAULT_DAEMON_RESTART;
    /* The old daemon may have replaced an only node that was cut off. */
    if (trouble->daemon_restarted &&
        (trouble->has_loss ||
         ((trouble->hits_nodes || trouble->first_outage_ms < world.now_ms) &&
          current_attempt() && current_attempt()->nodes == 1)))
        excuse_run(EXCUSE_DAEMON_FORGOT);
    /* Before the first attempt, the join timeout counts from the very start. */
    if (trouble->healed_ms - (run_has_begun() ? trouble->since_ms : 0) >
        scenario_join_timeout_ms(scenario) * 3 / 4)
        excuse_run(EXCUSE_LONG_OUTAGE);
}
