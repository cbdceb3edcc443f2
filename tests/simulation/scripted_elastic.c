/* Written scenarios of runs that outlast a node or their coordinator. */
#include "src/util/exit_codes.h"
#include "tests/simulation/world.h"
#include "tests/support/unit.h"

#define SECONDS 1000

static struct scenario scenario;

static void set_up(void)
{
    scenario = (struct scenario){.nodes = 3,
                                 .tasks = 1,
                                 .min_nodes = 1,
                                 .max_nodes = 3,
                                 .last_call_ms = SECONDS,
                                 .node_timeout_ms = 10 * SECONDS,
                                 .work_ms = 100 * SECONDS,
                                 .stop_ms = 100};
}

static void play(void)
{
    ck_assert_pstr_eq(world_play(&scenario), NULL);
}

static void play_to_success(void)
{
    play();
    for (EACH_LAUNCHER(launcher))
        ck_assert_int_eq(launcher->verdict.run_state.cause.exit_code, 0);
}

static void assert_ends(int index, int exit_code, int nodes)
{
    const struct sim_launcher *launcher = &world.launchers[index];

    ck_assert_int_eq(launcher->verdict.run_state.cause.exit_code, exit_code);
    ck_assert_int_eq(launcher->placement.group_world_size, nodes);
}

START_TEST(the_majority_goes_on_without_a_coordinator_that_is_cut_off)
{
    scenario.faults[0] =
        (struct fault){FAULT_PARTITION, 10 * SECONDS, 0, 300 * SECONDS};
    play();
    assert_ends(0, EXIT_NO_RUN, 3);
    assert_ends(1, 0, 2);
    assert_ends(2, 0, 2);
}
END_TEST

/* The partition heals as the coordinator starts to count the others as lost. */
START_TEST(a_partition_that_heals_at_the_last_moment_does_not_end_the_run)
{
    scenario.nodes = scenario.max_nodes = 5;
    scenario.seed = _i;
    scenario.faults[0] = (struct fault){FAULT_PARTITION, 10 * SECONDS, 0,
                                        11 * SECONDS + 10 * _i};
    play_to_success();
}
END_TEST

START_TEST(of_two_halves_only_the_lowest_goes_on)
{
    scenario.nodes = scenario.max_nodes = 2;
    scenario.first_coordinator = _i;
    scenario.faults[0] =
        (struct fault){FAULT_PARTITION, 10 * SECONDS, 0, 300 * SECONDS};
    play();
    assert_ends(0, 0, 1);
    assert_ends(1, EXIT_NO_RUN, 2);
}
END_TEST

START_TEST(a_killed_coordinator_is_replaced_at_once)
{
    scenario.faults[0] = (struct fault){FAULT_KILL, 10 * SECONDS, 0, 0};
    play_to_success();
    ck_assert_int_lt(world.attempts[1]->last_start_ms, 12 * SECONDS);
}
END_TEST

/* The spare is cut off for a moment, as its coordinator is killed. */
START_TEST(a_new_coordinator_waits_for_the_spare)
{
    scenario.min_nodes = scenario.max_nodes = 2;
    scenario.spares = 1;
    scenario.numbered = true;
    scenario.first_coordinator = 1;
    scenario.faults[0] =
        (struct fault){FAULT_PARTITION, 10 * SECONDS, 2, SECONDS};
    scenario.faults[1] = (struct fault){FAULT_KILL, 10 * SECONDS, 1, 0};
    play_to_success();
    assert_ends(2, 0, 2);
}
END_TEST

START_TEST(a_fresh_launcher_at_the_first_endpoint_is_redirected)
{
    scenario.last_call_ms = 5 * SECONDS;
    scenario.faults[0] = (struct fault){FAULT_KILL, 10 * SECONDS, 0, 0};
    scenario.faults[1] = (struct fault){FAULT_RELAUNCH, 20 * SECONDS, 0, 0};
    play_to_success();
    assert_ends(3, 0, 3);
}
END_TEST

/*
 * The launcher resumes after its keeper has fenced it, but before it is lost.
 */
START_TEST(a_stopped_launcher_costs_no_restart)
{
    scenario.nodes = scenario.max_nodes = 4;
    scenario.seed = _i;
    scenario.faults[0] =
        (struct fault){FAULT_FREEZE, 10 * SECONDS, 1, 11 * SECONDS + 50 * _i};
    play();
    ck_assert_int_eq(world.launchers[0].verdict.run_state.cause.exit_code, 0);
}
END_TEST

START_TEST(a_stopped_coordinator_does_not_stretch_its_own_lease)
{
    scenario.faults[0] =
        (struct fault){FAULT_FREEZE, 10 * SECONDS, 0, 8 * SECONDS};
    scenario.faults[1] =
        (struct fault){FAULT_PARTITION, 10 * SECONDS, 0, 300 * SECONDS};
    play();
    assert_ends(1, 0, 2);
}
END_TEST

START_TEST(the_others_go_on_when_a_coordinator_is_killed_as_it_leaves)
{
    scenario.stop_ms = 20 * SECONDS;
    scenario.faults[0] = (struct fault){FAULT_SIGTERM, 10 * SECONDS, 0, 0};
    scenario.faults[1] =
        (struct fault){FAULT_KILL, 10 * SECONDS + 2 * MAX_LATENCY_MS, 0, 0};
    play();
    assert_ends(1, 0, 2);
    assert_ends(2, 0, 2);
}
END_TEST

START_TEST(a_failover_does_not_undo_a_signal_to_all)
{
    scenario.stop_ms = 20 * SECONDS;
    for (int i = 0; i < 3; i++)
        scenario.faults[i] = (struct fault){FAULT_SIGTERM, 10 * SECONDS, i, 0};
    scenario.faults[3] =
        (struct fault){FAULT_KILL, 10 * SECONDS + 2 * MAX_LATENCY_MS, 0, 0};
    play();
    ck_assert_int_eq(world.attempt_count, 1);
}
END_TEST

START_TEST(a_spare_that_is_reconnecting_is_waited_for)
{
    scenario.numbered = true;
    scenario.min_nodes = scenario.max_nodes = 2;
    scenario.spares = 1;
    scenario.faults[0] =
        (struct fault){FAULT_DROP_INBOUND, 5 * SECONDS, 2, 7 * SECONDS};
    scenario.faults[1] = (struct fault){FAULT_KILL, 10 * SECONDS, 1, 0};
    play_to_success();
    assert_ends(2, 0, 2);
}
END_TEST

START_TEST(a_daemon_may_stay_away_while_all_are_in_touch)
{
    scenario.min_nodes = _i % 2 ? 1 : 3;
    scenario.daemon = true;
    scenario.faults[0] =
        (struct fault){_i / 2 ? FAULT_DAEMON_PARTITION : FAULT_DAEMON_RESTART,
                       10 * SECONDS, 0, 60 * SECONDS};
    play_to_success();
    ck_assert_int_eq(world.attempt_count, 1);
}
END_TEST

/* Only the daemon knows of the newcomer, and it hears the last worker stop. */
START_TEST(a_daemon_and_its_substitute_do_not_share_an_attempt)
{
    scenario.seed = _i;
    scenario.daemon = true;
    scenario.stop_ms = 0;
    scenario.late_launcher = 2;
    scenario.lateness_ms = 10 * SECONDS;
    scenario.faults[0] = (struct fault){FAULT_DAEMON_PARTITION,
                                        10 * SECONDS + 2 * _i, 0, 6 * SECONDS};
    play();
}
END_TEST

START_TEST(a_stopped_launcher_does_not_revive_a_run_that_its_spare_has_finished)
{
    scenario.daemon = scenario.numbered = true;
    scenario.nodes = 2;
    scenario.min_nodes = scenario.max_nodes = scenario.spares = 1;
    scenario.faults[0] =
        (struct fault){FAULT_FREEZE, 10 * SECONDS, 0, 400 * SECONDS};
    play();
    ck_assert_int_eq(world.attempt_count, 2);
    assert_ends(1, 0, 1);
}
END_TEST

START_TEST(the_shards_of_a_lost_node_go_to_the_others_in_the_same_attempt)
{
    scenario.min_nodes = 3;
    scenario.shards = MAX_SHARDS;
    scenario.faults[0] =
        (struct fault){_i ? FAULT_POWER_CUT : FAULT_KILL, 10 * SECONDS, 1, 0};
    play();
    assert_ends(0, 0, 3);
    ck_assert_int_eq(world.attempt_count, 1);
}
END_TEST

START_TEST(a_new_coordinator_finishes_the_queue_and_knows_of_a_broken_shard)
{
    scenario.min_nodes = 3;
    scenario.shards = MAX_SHARDS;
    scenario.broken_shards = 1;
    scenario.faults[0] = (struct fault){FAULT_POWER_CUT, 20 * SECONDS, 0, 0};
    play();
    assert_ends(1, EXIT_SHARD_FAILED, 2);
}
END_TEST

/* The daemon keeps its queue, while the substitute hands out more shards. */
START_TEST(a_daemon_that_was_cut_off_grants_no_shard_a_second_time)
{
    scenario.seed = _i;
    scenario.daemon = true;
    scenario.shards = MAX_SHARDS;
    scenario.faults[0] =
        (struct fault){FAULT_DAEMON_PARTITION, 5 * SECONDS, 0, 15 * SECONDS};
    scenario.faults[1] =
        (struct fault){FAULT_LINK, 19 * SECONDS, 1, 4 * SECONDS};
    scenario.faults[2] =
        (struct fault){FAULT_FREEZE, 19 * SECONDS, 2, 5 * SECONDS};
    play_to_success();
    ck_assert_int_eq(world.repeated_shards, 0);
}
END_TEST

START_TEST(a_spare_replaces_a_straggler_after_the_time_to_save)
{
    scenario.numbered = scenario.has_straggler = true;
    scenario.nodes = 10;
    scenario.min_nodes = scenario.max_nodes = 9;
    scenario.spares = 1;
    scenario.slow_node = _i;
    scenario.checkpoint_ms = 8 * SECONDS;
    play_to_success();
    ck_assert_int_eq(world.attempt_count, 2);
    ck_assert_int_eq(world.attempts[1]->restarts, 0);
    ck_assert_int_eq(world.launchers[9].placement.group_rank, _i);
    ck_assert_int_gt(world.launchers[0].checkpoint_asked_ms, 0);
    ck_assert_int_ge(world.attempts[1]->first_start_ms,
                     world.launchers[0].checkpoint_asked_ms + 8 * SECONDS);
}
END_TEST

/* Node 0 takes over, and is cut off before it has a lease that could end. */
START_TEST(a_lone_coordinator_of_shards_does_not_drop_the_majority_one_by_one)
{
    scenario.seed = _i;
    scenario.numbered = true;
    scenario.nodes = scenario.max_nodes = 5;
    scenario.shards = MAX_SHARDS;
    scenario.first_coordinator = 4;
    scenario.faults[0] = (struct fault){FAULT_POWER_CUT, 10 * SECONDS, 4, 0};
    scenario.faults[1] = (struct fault){FAULT_PARTITION, 22 * SECONDS + 40 * _i,
                                        0, 300 * SECONDS};
    play();
}
END_TEST

/*
 * Some of the times cut the node off just after it has said that it is ready.
 */
START_TEST(the_last_node_of_a_daemon_does_not_substitute_for_it)
{
    scenario.seed = _i;
    scenario.daemon = true;
    scenario.nodes = scenario.max_nodes = 2;
    scenario.stop_ms = 0;
    scenario.faults[0] = (struct fault){FAULT_KILL, 10 * SECONDS, 1, 0};
    scenario.faults[1] = (struct fault){
        FAULT_PARTITION, 10 * SECONDS + 205 + _i % 10, 0, 60 * SECONDS};
    scenario.faults[2] = (struct fault){FAULT_RELAUNCH, 15 * SECONDS, 1, 0};
    play();
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, world_clear);
    tcase_add_test(tests,
                   the_majority_goes_on_without_a_coordinator_that_is_cut_off);
    tcase_add_loop_test(
        tests, a_partition_that_heals_at_the_last_moment_does_not_end_the_run,
        0, 100);
    tcase_add_loop_test(tests, of_two_halves_only_the_lowest_goes_on, 0, 2);
    tcase_add_test(tests, a_killed_coordinator_is_replaced_at_once);
    tcase_add_test(tests, a_new_coordinator_waits_for_the_spare);
    tcase_add_loop_test(
        tests,
        a_lone_coordinator_of_shards_does_not_drop_the_majority_one_by_one, 0,
        20);
    tcase_add_loop_test(
        tests, the_last_node_of_a_daemon_does_not_substitute_for_it, 0, 100);
    tcase_add_loop_test(
        tests, the_shards_of_a_lost_node_go_to_the_others_in_the_same_attempt,
        0, 2);
    tcase_add_test(
        tests,
        a_new_coordinator_finishes_the_queue_and_knows_of_a_broken_shard);
    tcase_add_loop_test(
        tests, a_daemon_that_was_cut_off_grants_no_shard_a_second_time, 0, 10);
    tcase_add_loop_test(
        tests, a_spare_replaces_a_straggler_after_the_time_to_save, 0, 2);
    tcase_add_test(tests, a_fresh_launcher_at_the_first_endpoint_is_redirected);
    tcase_add_loop_test(tests, a_stopped_launcher_costs_no_restart, 0, 20);
    tcase_add_test(tests, a_stopped_coordinator_does_not_stretch_its_own_lease);
    tcase_add_test(tests,
                   the_others_go_on_when_a_coordinator_is_killed_as_it_leaves);
    tcase_add_test(tests, a_failover_does_not_undo_a_signal_to_all);
    tcase_add_test(tests, a_spare_that_is_reconnecting_is_waited_for);
    tcase_add_test(
        tests,
        a_stopped_launcher_does_not_revive_a_run_that_its_spare_has_finished);
    tcase_add_loop_test(tests, a_daemon_may_stay_away_while_all_are_in_touch, 0,
                        4);
    tcase_add_loop_test(
        tests, a_daemon_and_its_substitute_do_not_share_an_attempt, 0, 40);
}
