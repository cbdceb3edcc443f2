/*
 * Written scenarios in which a run must go on, because enough healthy nodes
 * remain or come back. Most loop over seeds, which vary the network's delays.
 */
#include <signal.h>

#include "src/util/exit_codes.h"
#include "src/wire/timing.h"
#include "tests/simulation/world.h"
#include "tests/support/unit.h"

#define SECONDS 1000
#define SEEDS 8
#define NODE_TIMEOUT_MS (10 * SECONDS)
#define FAULT_MS (10 * SECONDS)

static struct scenario scenario;
static int fault_count;

static void set_up(void)
{
    scenario = (struct scenario){.tasks = 1,
                                 .max_restarts = 5,
                                 .last_call_ms = SECONDS,
                                 .node_timeout_ms = NODE_TIMEOUT_MS,
                                 .work_ms = 100 * SECONDS,
                                 .stop_ms = 100};
    fault_count = 0;
}

static void use_range(int nodes, int min_nodes, int max_nodes, int seed)
{
    scenario.seed = seed;
    scenario.nodes = nodes;
    scenario.min_nodes = min_nodes;
    scenario.max_nodes = max_nodes;
}

/* An even seed makes it a Slurm step, and an odd one a static run. */
static void use_spares(int working, int spares, int seed)
{
    use_range(working + spares, working, working, seed);
    scenario.spares = spares;
    scenario.numbered = true;
    scenario.is_static = seed % 2;
}

static void add_fault(enum fault_kind kind, int at_ms, int launcher,
                      int length_ms)
{
    scenario.faults[fault_count++] =
        (struct fault){kind, at_ms, launcher, length_ms};
}

static void play(void)
{
    const char *violation = world_play(&scenario);

    ck_assert_msg(!violation, "%s", violation);
}

static const struct sim_attempt *last_attempt(void)
{
    return world.attempts[world.attempt_count - 1];
}

/* Every launcher that no fault took away ends with the success of one run. */
static void play_to_success(int nodes)
{
    play();
    for (EACH_LAUNCHER(launcher)) {
        const struct run_state *verdict = &launcher->verdict.run_state;

        if (launcher->crashed || launcher->signalled)
            continue;
        ck_assert_msg(verdict->cause.kind == CAUSE_NONE && !verdict->signal,
                      "%s ends with %d and signal %d: %s", launcher->id,
                      verdict->cause.exit_code, verdict->signal,
                      verdict->cause.message ? verdict->cause.message : "");
        ck_assert_int_eq(launcher->run_instance, judged_run_instance());
    }
    ck_assert_int_eq(last_attempt()->nodes, nodes);
}

START_TEST(the_first_host_returns_with_two_new_nodes_to_one_world)
{
    int back_ms = 30 * SECONDS + 130 * _i;

    use_range(3, 2, 3, _i);
    add_fault(_i % 2 ? FAULT_POWER_CUT : FAULT_KILL, FAULT_MS, 0, 0);
    add_fault(FAULT_RELAUNCH, back_ms, 0, 0);
    add_fault(FAULT_NEW_NODE, back_ms, 0, 0);
    add_fault(FAULT_NEW_NODE, back_ms, 0, 0);
    play_to_success(3);
}
END_TEST

START_TEST(the_first_host_returns_with_two_new_nodes_before_any_takeover)
{
    int back_ms = FAULT_MS + 100 + 1500 * _i;

    use_range(3, 2, 3, _i);
    add_fault(FAULT_POWER_CUT, FAULT_MS, 0, 0);
    add_fault(FAULT_RELAUNCH, back_ms, 0, 0);
    add_fault(FAULT_NEW_NODE, back_ms, 0, 0);
    add_fault(FAULT_NEW_NODE, back_ms, 0, 0);
    play_to_success(3);
}
END_TEST

START_TEST(the_working_hosts_of_a_static_run_return_as_its_spares)
{
    use_spares(2, 3, 2 * _i + 1);
    add_fault(FAULT_KILL, FAULT_MS, 1, 0);
    add_fault(FAULT_KILL, 20 * SECONDS, 0, 0);
    add_fault(FAULT_RELAUNCH_ALL, 30 * SECONDS + 130 * _i, 0, 0);
    play_to_success(2);
}
END_TEST

START_TEST(new_nodes_at_a_restarted_daemon_begin_no_second_world)
{
    use_range(3, 2, 3, _i);
    scenario.daemon = true;
    add_fault(FAULT_DAEMON_RESTART, FAULT_MS, 0, 20 * SECONDS + 130 * _i);
    for (int i = 0; i < 3; i++)
        add_fault(FAULT_NEW_NODE, 30 * SECONDS + 130 * _i, 0, 0);
    play_to_success(3);
}
END_TEST

START_TEST(a_new_node_joins_after_the_link_of_the_first_host_has_flapped)
{
    use_range(4, 3, 6, _i);
    add_fault(FAULT_KILL, FAULT_MS, 0, 0);
    add_fault(FAULT_RELAUNCH, 20 * SECONDS, 0, 0);
    add_fault(FAULT_PARTITION, 40 * SECONDS, 0, 20 * SECONDS);
    add_fault(FAULT_NEW_NODE, 80 * SECONDS, 0, 0);
    play_to_success(5);
}
END_TEST

START_TEST(a_new_node_joins_through_a_first_launcher_that_was_replaced)
{
    use_range(4, 3, 6, _i);
    add_fault(FAULT_PARTITION, FAULT_MS, 0, 20 * SECONDS);
    add_fault(FAULT_NEW_NODE, 60 * SECONDS, 0, 0);
    play_to_success(5);
}
END_TEST

START_TEST(a_run_with_too_few_nodes_waits_for_a_host_to_return)
{
    use_spares(2, 1, 2 * _i + 1);
    add_fault(FAULT_KILL, FAULT_MS, 1, 0);
    add_fault(FAULT_KILL, 20 * SECONDS, 2, 0);
    add_fault(FAULT_RELAUNCH, 80 * SECONDS, 1, 0);
    play_to_success(2);
}
END_TEST

enum {
    WITH_SPARE,
    WITH_RANGE,
    WITH_SHARDS,
    WITH_DAEMON,
    RUN_KINDS
};

START_TEST(a_run_forms_again_after_the_switch_was_down)
{
    int kind = _i % RUN_KINDS;

    use_range(4, kind == WITH_SHARDS ? 4 : 2, 4, _i);
    if (kind == WITH_SPARE)
        use_spares(3, 1, _i);
    scenario.numbered = true;
    scenario.shards = kind == WITH_SHARDS ? MAX_SHARDS : 0;
    scenario.daemon = kind == WITH_DAEMON;
    scenario.max_restarts = 0;
    scenario.node_timeout_ms = 30 * SECONDS;
    add_fault(FAULT_PARTITION_ALL, FAULT_MS, 0, 40 * SECONDS);
    play();
    for (EACH_LAUNCHER(launcher))
        ck_assert_int_eq(launcher->verdict.run_state.cause.exit_code, 0);
}
END_TEST

START_TEST(a_run_gives_up_after_the_join_timeout_without_a_quorum)
{
    use_range(4, 2, 4, _i);
    scenario.join_timeout_ms = 60 * SECONDS;
    add_fault(FAULT_PARTITION_ALL, FAULT_MS, 0, 300 * SECONDS);
    play();
    for (EACH_LAUNCHER(launcher)) {
        ck_assert_int_eq(launcher->verdict.run_state.cause.exit_code,
                         EXIT_NO_RUN);
        ck_assert_int_ge(launcher->finished_ms, FAULT_MS + 60 * SECONDS);
        ck_assert_int_le(launcher->finished_ms,
                         FAULT_MS + 60 * SECONDS + 2 * NODE_TIMEOUT_MS);
    }
}
END_TEST

START_TEST(a_spare_replaces_the_first_of_two_when_it_is_killed)
{
    use_spares(2, 2, _i);
    add_fault(FAULT_KILL, FAULT_MS, 0, 0);
    play_to_success(2);
}
END_TEST

START_TEST(a_spare_replaces_the_first_of_two_when_it_crashes)
{
    use_spares(2, 2, _i);
    add_fault(FAULT_POWER_CUT, FAULT_MS, 0, 0);
    play_to_success(2);
}
END_TEST

START_TEST(the_second_of_two_goes_on_when_the_first_is_killed)
{
    use_range(2, 1, 2, _i);
    add_fault(FAULT_KILL, FAULT_MS, 0, 0);
    play_to_success(1);
}
END_TEST

START_TEST(a_spare_replaces_the_only_working_node_when_it_is_killed)
{
    use_spares(1, 1 + _i / 2 % 2, _i);
    add_fault(FAULT_KILL, FAULT_MS, 0, 0);
    play_to_success(1);
}
END_TEST

START_TEST(spares_replace_half_of_the_nodes_with_the_first)
{
    use_spares(4, 4, _i);
    add_fault(FAULT_POWER_CUT, FAULT_MS, 0, 0);
    add_fault(FAULT_POWER_CUT, FAULT_MS, 2, 0);
    play_to_success(4);
}
END_TEST

/* The times lie around the end of the lost node's lease. */
START_TEST(the_coordinator_is_killed_while_a_lost_node_is_fenced)
{
    use_spares(5, 3, _i);
    scenario.node_timeout_ms = 3 * SECONDS;
    add_fault(FAULT_POWER_CUT, FAULT_MS, 2, 0);
    add_fault(FAULT_KILL, FAULT_MS + 3 * SECONDS + 100 * _i, 0, 0);
    play_to_success(5);
}
END_TEST

START_TEST(the_coordinator_is_killed_while_the_others_save)
{
    use_spares(5, 3, _i);
    scenario.stop_ms = 8 * SECONDS;
    add_fault(FAULT_KILL, FAULT_MS, 2, 0);
    add_fault(FAULT_KILL, FAULT_MS + 2 * SECONDS, 0, 0);
    play_to_success(5);
}
END_TEST

START_TEST(the_coordinator_crashes_soon_after_another_node)
{
    use_spares(5, 3, _i);
    scenario.node_timeout_ms = 3 * SECONDS;
    add_fault(FAULT_POWER_CUT, FAULT_MS, 2, 0);
    add_fault(FAULT_POWER_CUT, FAULT_MS + SECONDS * (_i + 1), 0, 0);
    play_to_success(5);
}
END_TEST

START_TEST(the_coordinator_is_killed_during_the_stop_after_a_failure)
{
    use_spares(5, 3, _i);
    scenario.stop_ms = 8 * SECONDS;
    add_fault(FAULT_WORKER, FAULT_MS, 3, 0);
    add_fault(FAULT_KILL, FAULT_MS + 2 * SECONDS, 0, 0);
    play_to_success(5);
}
END_TEST

/* The times cover every message from the stop to the next start. */
START_TEST(the_coordinator_is_lost_between_two_attempts)
{
    use_range(5, 2, 5, _i);
    scenario.stop_ms = 0;
    add_fault(FAULT_WORKER, FAULT_MS, 3, 0);
    add_fault(_i % 2 ? FAULT_POWER_CUT : FAULT_KILL, FAULT_MS + 2 * _i, 0, 0);
    play_to_success(4);
}
END_TEST

START_TEST(losing_only_spares_disturbs_no_worker)
{
    use_spares(2, 3, _i);
    for (int spare = 2; spare < 5; spare++)
        add_fault(_i / 2 % 2 ? FAULT_POWER_CUT : FAULT_KILL, FAULT_MS, spare,
                  0);
    play_to_success(2);
    ck_assert_int_eq(world.attempt_count, 1);
}
END_TEST

START_TEST(a_signal_to_the_first_launcher_takes_only_its_node_away)
{
    use_spares(5, 3, _i);
    add_fault(FAULT_SIGTERM, FAULT_MS, 0, 0);
    play_to_success(5);
    ck_assert_int_eq(last_attempt()->restarts, 0);
}
END_TEST

START_TEST(a_signal_to_the_second_launcher_takes_only_its_node_away)
{
    use_spares(5, 3, _i);
    add_fault(FAULT_SIGTERM, FAULT_MS, 1, 0);
    play_to_success(5);
    ck_assert_int_eq(last_attempt()->restarts, 0);
}
END_TEST

START_TEST(a_signal_to_all_launchers_stops_the_run_without_another_attempt)
{
    use_spares(3, 1, _i);
    scenario.daemon = _i / 4 % 2;
    add_fault(FAULT_CANCEL, FAULT_MS, _i % 4, 1400);
    play();
    ck_assert_int_eq(world.attempt_count, 1);
    for (EACH_LAUNCHER(launcher)) {
        const struct run_state *verdict = &launcher->verdict.run_state;

        ck_assert_int_eq(verdict->signal, SIGTERM);
        ck_assert_int_ne(verdict->cause.exit_code, EXIT_NO_RUN);
    }
}
END_TEST

START_TEST(a_spare_replaces_a_node_that_lacks_the_program)
{
    use_spares(3, 1, _i);
    scenario.max_restarts = 0;
    add_fault(FAULT_NO_PROGRAM, 0, _i % 3, 0);
    play_to_success(3);
    ck_assert_int_eq(world.attempt_count, 2);
}
END_TEST

START_TEST(a_run_ends_when_every_node_lacks_the_program)
{
    use_spares(2, 1, _i);
    for (int node = 0; node < 3; node++)
        add_fault(FAULT_NO_PROGRAM, 0, node, 0);
    play();
    for (EACH_LAUNCHER(launcher)) {
        ck_assert_int_eq(launcher->verdict.run_state.cause.exit_code, 1);
        ck_assert_int_lt(launcher->finished_ms, 10 * SECONDS);
    }
}
END_TEST

START_TEST(a_spare_replaces_a_node_that_has_run_out_of_descriptors)
{
    use_spares(3, 1, _i);
    scenario.join_timeout_ms = 60 * SECONDS;
    add_fault(FAULT_NO_DESCRIPTORS, FAULT_MS, 1, 3600 * SECONDS);
    add_fault(FAULT_WORKER, FAULT_MS, 0, 0);
    play_to_success(3);
    ck_assert(!last_attempt()->parts[1].started);
}
END_TEST

START_TEST(a_spare_replaces_a_node_that_always_fails)
{
    use_spares(3, 1, _i);
    scenario.max_restarts = 1 + _i % 3;
    add_fault(FAULT_BAD_NODE, 0, 1, 500);
    play_to_success(3);
    ck_assert_int_le(last_attempt()->restarts, 2);
}
END_TEST

START_TEST(a_failure_that_follows_its_rank_clears_the_node)
{
    use_range(4, 1, 4, _i);
    scenario.numbered = true;
    scenario.max_restarts = 50;
    add_fault(FAULT_BAD_RANK, FAULT_MS, 0, 20 * SECONDS);
    play_to_success(4);
    for (int i = 0; i < world.attempt_count; i++)
        ck_assert_int_ge(world.attempts[i]->nodes, 3);
}
END_TEST

START_TEST(six_restarts_outlast_a_fault_of_twenty_seconds)
{
    use_range(2, 2, 2, _i);
    scenario.max_restarts = 6;
    scenario.restart_backoff_ms = 60 * SECONDS;
    add_fault(FAULT_BAD_RANK, 0, 0, 20 * SECONDS);
    play_to_success(2);
    ck_assert_int_lt(world.attempts[1]->first_start_ms -
                         world.attempts[0]->first_start_ms,
                     1400);
}
END_TEST

START_TEST(a_lost_node_causes_no_wait_before_the_restart)
{
    use_range(5, 2, 5, _i);
    scenario.restart_backoff_ms = 60 * SECONDS;
    for (int i = 0; i < 3; i++)
        add_fault(FAULT_KILL, FAULT_MS + 3 * SECONDS * i, 4 - i, 0);
    play_to_success(2);
    ck_assert_int_lt(last_attempt()->last_start_ms, FAULT_MS + 7 * SECONDS);
}
END_TEST

START_TEST(a_node_that_fails_every_shard_costs_no_retries)
{
    use_range(4, 4, 4, _i);
    scenario.numbered = true;
    scenario.max_restarts = 0;
    scenario.shards = MAX_SHARDS;
    add_fault(FAULT_BAD_NODE, 0, 2, 5);
    play_to_success(4);
}
END_TEST

START_TEST(an_outage_that_ends_at_a_takeover_costs_no_launcher)
{
    use_range(3 + _i % 3, 2, 3 + _i % 3, _i);
    add_fault(_i % 2 ? FAULT_PARTITION_ALL : FAULT_PARTITION, FAULT_MS, 0,
              NODE_TIMEOUT_MS + 30 * _i);
    play_to_success(scenario.nodes);
}
END_TEST

START_TEST(a_daemon_that_returns_at_the_verdict_of_its_substitute_does_no_harm)
{
    use_range(6, 2, 6, _i);
    scenario.daemon = true;
    scenario.work_ms = 30 * SECONDS;
    add_fault(FAULT_DAEMON_RESTART, FAULT_MS, 0, 100 * SECONDS);
    play_to_success(6);
    /* The same seed takes the same course until the daemon is back. */
    scenario.faults[0].length_ms =
        (int)world.verdict_ms - FAULT_MS - 10 * (_i % 20);
    world_clear();
    play_to_success(6);
    ck_assert_int_eq(world.attempt_count, 1);
}
END_TEST

START_TEST(a_node_that_is_lost_while_the_daemon_is_cut_off_is_replaced)
{
    use_spares(3, 1, _i);
    scenario.daemon = true;
    add_fault(FAULT_DAEMON_PARTITION, FAULT_MS, 0, 60 * SECONDS);
    add_fault(_i / 2 % 2 ? FAULT_POWER_CUT : FAULT_KILL, 30 * SECONDS, _i % 3,
              0);
    play_to_success(3);
}
END_TEST

START_TEST(a_run_on_one_working_node_waits_for_its_daemon)
{
    use_spares(1, 1, _i);
    scenario.daemon = true;
    add_fault(_i / 2 % 2 ? FAULT_DAEMON_PARTITION : FAULT_DAEMON_RESTART,
              FAULT_MS, 0, 60 * SECONDS);
    play_to_success(1);
}
END_TEST

START_TEST(a_spare_takes_over_though_the_first_launcher_is_back_at_once)
{
    use_range(2, 1, 1, _i);
    scenario.spares = 1;
    add_fault(FAULT_KILL, FAULT_MS, 0, 0);
    add_fault(FAULT_RELAUNCH, FAULT_MS, 0, 0);
    play_to_success(1);
}
END_TEST

START_TEST(a_daemon_remembers_its_nodes_while_new_launchers_come_and_go)
{
    use_range(4, 1, 4, _i);
    scenario.daemon = true;
    add_fault(FAULT_DAEMON_PARTITION, FAULT_MS, 0, 8 * SECONDS);
    add_fault(FAULT_WORKER, FAULT_MS + 5 * SECONDS, 1, 0);
    add_fault(FAULT_KILL, FAULT_MS + 7 * SECONDS, 0, 0);
    add_fault(FAULT_RELAUNCH, FAULT_MS + 7 * SECONDS + 100 * _i, 0, 0);
    add_fault(FAULT_RESET, FAULT_MS + 11 * SECONDS, 1, 0);
    play_to_success(4);
}
END_TEST

START_TEST(a_substitute_counts_no_dropped_node_in_the_place_of_a_missing_one)
{
    use_range(6, 3, 6, _i);
    scenario.daemon = true;
    scenario.shards = MAX_SHARDS;
    add_fault(FAULT_LINK, FAULT_MS, 5, 32 * SECONDS);
    add_fault(FAULT_DAEMON_PARTITION, 24 * SECONDS, 0, 47 * SECONDS);
    add_fault(FAULT_DROP_INBOUND, 24 * SECONDS, 4, 42 * SECONDS);
    play();
    for (int i = 0; i < world.attempt_count; i++)
        ck_assert(world.attempts[i]->first_start_ms < FAULT_MS ||
                  world.attempts[i]->first_start_ms > 66 * SECONDS);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, world_clear);
    tcase_add_loop_test(tests,
                        the_first_host_returns_with_two_new_nodes_to_one_world,
                        0, SEEDS);
    tcase_add_loop_test(
        tests, the_first_host_returns_with_two_new_nodes_before_any_takeover, 0,
        SEEDS);
    tcase_add_loop_test(tests,
                        the_working_hosts_of_a_static_run_return_as_its_spares,
                        0, SEEDS);
    tcase_add_loop_test(
        tests, new_nodes_at_a_restarted_daemon_begin_no_second_world, 0, SEEDS);
    tcase_add_loop_test(
        tests, a_new_node_joins_after_the_link_of_the_first_host_has_flapped, 0,
        SEEDS);
    tcase_add_loop_test(
        tests, a_new_node_joins_through_a_first_launcher_that_was_replaced, 0,
        SEEDS);
    tcase_add_loop_test(
        tests, a_run_with_too_few_nodes_waits_for_a_host_to_return, 0, SEEDS);
    tcase_add_loop_test(tests, a_run_forms_again_after_the_switch_was_down, 0,
                        SEEDS);
    tcase_add_loop_test(tests,
                        a_run_gives_up_after_the_join_timeout_without_a_quorum,
                        0, SEEDS);
    tcase_add_loop_test(
        tests, a_spare_replaces_the_first_of_two_when_it_is_killed, 0, SEEDS);
    tcase_add_loop_test(
        tests, a_spare_replaces_the_first_of_two_when_it_crashes, 0, SEEDS);
    tcase_add_loop_test(
        tests, the_second_of_two_goes_on_when_the_first_is_killed, 0, SEEDS);
    tcase_add_loop_test(
        tests, a_spare_replaces_the_only_working_node_when_it_is_killed, 0,
        SEEDS);
    tcase_add_loop_test(tests, spares_replace_half_of_the_nodes_with_the_first,
                        0, SEEDS);
    tcase_add_loop_test(
        tests, the_coordinator_is_killed_while_a_lost_node_is_fenced, 0, 30);
    tcase_add_loop_test(tests, the_coordinator_is_killed_while_the_others_save,
                        0, SEEDS);
    tcase_add_loop_test(tests, the_coordinator_crashes_soon_after_another_node,
                        0, SEEDS);
    tcase_add_loop_test(
        tests, the_coordinator_is_killed_during_the_stop_after_a_failure, 0,
        SEEDS);
    tcase_add_loop_test(tests, the_coordinator_is_lost_between_two_attempts, 0,
                        80);
    tcase_add_loop_test(tests, losing_only_spares_disturbs_no_worker, 0, SEEDS);
    tcase_add_loop_test(tests,
                        a_signal_to_the_first_launcher_takes_only_its_node_away,
                        0, SEEDS);
    tcase_add_loop_test(
        tests, a_signal_to_the_second_launcher_takes_only_its_node_away, 0,
        SEEDS);
    tcase_add_loop_test(
        tests, a_signal_to_all_launchers_stops_the_run_without_another_attempt,
        0, SEEDS);
    tcase_add_loop_test(tests, a_spare_replaces_a_node_that_lacks_the_program,
                        0, SEEDS);
    tcase_add_loop_test(tests, a_run_ends_when_every_node_lacks_the_program, 0,
                        SEEDS);
    tcase_add_loop_test(tests,
                        a_spare_replaces_a_node_that_has_run_out_of_descriptors,
                        0, SEEDS);
    tcase_add_loop_test(tests, a_spare_replaces_a_node_that_always_fails, 0,
                        SEEDS);
    tcase_add_loop_test(tests, a_failure_that_follows_its_rank_clears_the_node,
                        0, SEEDS);
    tcase_add_loop_test(tests, six_restarts_outlast_a_fault_of_twenty_seconds,
                        0, SEEDS);
    tcase_add_loop_test(tests, a_lost_node_causes_no_wait_before_the_restart, 0,
                        SEEDS);
    tcase_add_loop_test(tests, a_node_that_fails_every_shard_costs_no_retries,
                        0, SEEDS);
    tcase_add_loop_test(
        tests, an_outage_that_ends_at_a_takeover_costs_no_launcher, 0, 100);
    tcase_add_loop_test(
        tests,
        a_daemon_that_returns_at_the_verdict_of_its_substitute_does_no_harm, 0,
        400);
    tcase_add_loop_test(
        tests, a_node_that_is_lost_while_the_daemon_is_cut_off_is_replaced, 0,
        SEEDS);
    tcase_add_loop_test(tests, a_run_on_one_working_node_waits_for_its_daemon,
                        0, SEEDS);
    tcase_add_loop_test(
        tests, a_spare_takes_over_though_the_first_launcher_is_back_at_once, 0,
        SEEDS);
    tcase_add_loop_test(
        tests, a_daemon_remembers_its_nodes_while_new_launchers_come_and_go, 0,
        SEEDS);
    tcase_add_loop_test(
        tests,
        a_substitute_counts_no_dropped_node_in_the_place_of_a_missing_one, 0,
        SEEDS);
}
