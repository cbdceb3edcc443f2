/* Written scenarios that seeds reach too rarely, or whose timing matters. */
#include <signal.h>

#include "src/util/exit_codes.h"
#include "src/wire/timing.h"
#include "tests/simulation/world.h"
#include "tests/support/unit.h"

#define SECONDS 1000

static struct scenario scenario;

static void set_up(void)
{
    scenario = (struct scenario){.nodes = 3,
                                 .tasks = 1,
                                 .min_nodes = 3,
                                 .max_nodes = 3,
                                 .node_timeout_ms = 300 * SECONDS,
                                 .work_ms = 600 * SECONDS,
                                 .stop_ms = 100,
                                 .lossless = true};
}

static void play_to(int exit_code)
{
    const char *violation = world_play(&scenario);

    ck_assert_msg(!violation, "%s", violation);
    for (EACH_LAUNCHER(launcher))
        if (!launcher->crashed)
            ck_assert_int_eq(launcher->verdict.run_state.cause.exit_code,
                             exit_code);
}

/* The worker fails on the coordinator's side, and then on the other. */
START_TEST(a_restart_waits_out_a_partition)
{
    scenario.max_restarts = 1;
    scenario.faults[0] =
        (struct fault){FAULT_PARTITION, 10 * SECONDS, 1, 100 * SECONDS};
    scenario.faults[1] = (struct fault){FAULT_WORKER, 20 * SECONDS, _i, 0};
    play_to(0);
    ck_assert_int_eq(world.launchers[1].verdict.run_state.attempt, 1);
}
END_TEST

START_TEST(a_run_that_is_ending_waits_briefly_for_a_silent_node)
{
    scenario.lossless = false;
    scenario.faults[0] =
        (struct fault){FAULT_WORKER, 10 * SECONDS, 0, 5 * SECONDS};
    scenario.faults[1] = (struct fault){FAULT_POWER_CUT, 14 * SECONDS, 1, 0};
    ck_assert_pstr_eq(world_play(&scenario), NULL);
    /*
     * The node's last heartbeat was sent at 10 s, and the next was due at 15.
     */
    ck_assert_int_le(world.launchers[0].finished_ms,
                     15 * SECONDS + MAX_LATENCY_MS + SILENCE_WARNING_MS);
}
END_TEST

START_TEST(a_peer_error_leaves_time_for_its_root_cause_to_show)
{
    const int deadline_ms = 10 * SECONDS + PEER_ERROR_GRACE_MS;

    scenario.faults[0] = (struct fault){FAULT_PEER_ERROR, 10 * SECONDS, 1, 0};
    play_to(1);
    ck_assert_int_ge(world.launchers[0].finished_ms, deadline_ms);
    ck_assert_int_lt(world.launchers[0].finished_ms, deadline_ms + SECONDS);
}
END_TEST

START_TEST(a_killed_launcher_is_missed_at_once)
{
    scenario.lossless = false;
    scenario.faults[0] = (struct fault){FAULT_KILL, 10 * SECONDS, _i, 0};
    play_to(EXIT_NO_RUN);
    ck_assert_int_le(world.launchers[2].finished_ms, 11 * SECONDS);
}
END_TEST

START_TEST(workers_that_outlive_a_second_ctrl_c_are_no_success)
{
    scenario.faults[0] = (struct fault){FAULT_STUCK_WORKER, 5 * SECONDS, 0, 0};
    scenario.faults[1] = scenario.faults[2] =
        (struct fault){FAULT_CTRL_C, 10 * SECONDS, 0, 0};
    scenario.nodes = scenario.min_nodes = scenario.max_nodes = 1;
    play_to(EXIT_SIGNAL_BASE + SIGINT);
}
END_TEST

START_TEST(the_last_call_waits_for_the_tasks_beside_the_coordinator)
{
    scenario.tasks = 2;
    scenario.min_nodes = 1;
    scenario.last_call_ms = SECONDS;
    scenario.late_launcher = 1;
    scenario.lateness_ms = 10 * SECONDS;
    play_to(0);
}
END_TEST

START_TEST(a_rebuilt_run_counts_stopped_workers_once)
{
    scenario.daemon = true;
    scenario.faults[0] =
        (struct fault){FAULT_PARTITION, 9 * SECONDS, 2, 15 * SECONDS};
    scenario.faults[1] = (struct fault){FAULT_SIGTERM, 10 * SECONDS, 0, 0};
    scenario.faults[2] =
        (struct fault){FAULT_DAEMON_RESTART, 11 * SECONDS, 0, 0};
    scenario.faults[3] = (struct fault){FAULT_RESET, 13 * SECONDS, 0, 0};
    scenario.faults[4] = (struct fault){FAULT_RESET, 15 * SECONDS, 1, 0};
    ck_assert_pstr_eq(world_play(&scenario), NULL);
    ck_assert_int_eq(world.launchers[0].verdict.run_state.stopped_workers,
                     world.launchers[0].placement.world_size);
}
END_TEST

START_TEST(a_newcomer_does_not_lock_a_run_out_of_a_new_daemon)
{
    scenario.daemon = true;
    scenario.min_nodes = scenario.max_nodes = 2;
    scenario.late_launcher = 2;
    scenario.lateness_ms = 12 * SECONDS;
    scenario.faults[0] =
        (struct fault){FAULT_PARTITION, 10 * SECONDS, 0, 5 * SECONDS};
    scenario.faults[1] =
        (struct fault){FAULT_PARTITION, 10 * SECONDS, 1, 5 * SECONDS};
    scenario.faults[2] =
        (struct fault){FAULT_DAEMON_RESTART, 11 * SECONDS, 0, 0};
    ck_assert_pstr_eq(world_play(&scenario), NULL);
    ck_assert_int_eq(world.launchers[2].verdict.run_state.cause.kind,
                     CAUSE_REFUSED);
}
END_TEST

START_TEST(a_launcher_that_is_short_of_descriptors_delays_every_node)
{
    scenario.max_restarts = 1;
    scenario.faults[0] =
        (struct fault){FAULT_NO_DESCRIPTORS, 9 * SECONDS, 1, 20 * SECONDS};
    scenario.faults[1] = (struct fault){FAULT_WORKER, 10 * SECONDS, 0, 0};
    play_to(0);
    ck_assert_int_ge(world.attempts[1]->first_start_ms, 29 * SECONDS);
    ck_assert_int_lt(world.attempts[1]->last_start_ms, 30 * SECONDS);
}
END_TEST

START_TEST(a_member_follows_a_coordinator_that_has_left_its_port_to_rank_0)
{
    scenario.no_store = true;
    scenario.faults[0] = (struct fault){FAULT_RESET, 10 * SECONDS, 1, 0};
    play_to(0);
}
END_TEST

/* The member is cut off before it learns of the coordinator's new port. */
START_TEST(the_old_port_stays_open_until_every_member_is_ready)
{
    scenario.no_store = true;
    scenario.late_launcher = 2;
    scenario.lateness_ms = 10 * SECONDS;
    scenario.faults[0] =
        (struct fault){FAULT_PARTITION, 9 * SECONDS, 1, 60 * SECONDS};
    play_to(0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, world_clear);
    tcase_add_loop_test(tests, a_restart_waits_out_a_partition, 0, 2);
    tcase_add_test(tests, a_run_that_is_ending_waits_briefly_for_a_silent_node);
    tcase_add_test(tests, a_peer_error_leaves_time_for_its_root_cause_to_show);
    tcase_add_loop_test(tests, a_killed_launcher_is_missed_at_once, 0, 2);
    tcase_add_test(tests, workers_that_outlive_a_second_ctrl_c_are_no_success);
    tcase_add_test(tests,
                   the_last_call_waits_for_the_tasks_beside_the_coordinator);
    tcase_add_test(tests,
                   a_launcher_that_is_short_of_descriptors_delays_every_node);
    tcase_add_test(
        tests, a_member_follows_a_coordinator_that_has_left_its_port_to_rank_0);
    tcase_add_test(tests, the_old_port_stays_open_until_every_member_is_ready);
    tcase_add_test(tests, a_rebuilt_run_counts_stopped_workers_once);
    tcase_add_test(tests, a_newcomer_does_not_lock_a_run_out_of_a_new_daemon);
}
