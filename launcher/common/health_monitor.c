#include "launcher/common/health_monitor.h"

#include <event2/event.h>
#include <stdlib.h>

#include "launcher/common/command.h"
#include "src/health/check_lines.h"
#include "src/health/checker.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

/*
 * A first check that nothing waits for comes this long after the start, so that
 * it takes no CPU time from it. Workers take longer than this to reach a GPU.
 */
#define FIRST_CHECK_DELAY_MS 250
#define GPU_MEMORY_TIMEOUT_MS 30000
#define NO_ROUND (-1)

struct health_monitor {
    const struct plan *plan;
    struct health_handlers handlers;
    struct strv env;
    struct health_checker *checker;
    int64_t round;        /* the last that has begun, or NO_ROUND */
    int64_t wanted_round; /* the last that the coordinator has asked for */
    bool has_attempt;
    bool has_warned_of_nvml;
    struct event *first_check_timer;
    struct event *memory_timer; /* pending while a start waits for the memory */
};

/* A node's first task checks what all share. Others may have their own GPUs. */
static struct health_settings choose_checks(const struct plan *plan)
{
    /* The worker of --check runs the checks, since it needs all that they find.
     */
    bool is_on = plan_number(plan, OPT_HEALTH) != HEALTH_OFF &&
                 !plan_on(plan, OPT_CHECK);
    bool checks_host = is_on && plan->task == 0;

    return (struct health_settings){
        .argv = plan->process->argv,
        .checks_host = checks_host,
        .checks_gpus = checks_host || (is_on && plan->slurm.own_gpus),
        .command = checks_host ? plan_health_command(plan) : NULL,
        .timeout_ms = plan_number(plan, OPT_HEALTH_TIMEOUT)};
}

static bool checks_before_start(const struct plan *plan)
{
    return choose_checks(plan).command ||
           plan_number(plan, OPT_HEALTH) == HEALTH_ENFORCE;
}

void health_describe_checks(const struct plan *plan, struct join *join)
{
    struct health_settings settings = choose_checks(plan);

    if (!settings.checks_gpus)
        return;
    join->health_timeout_ms =
        settings.command ? settings.timeout_ms
                         : MIN(settings.timeout_ms, BUILT_IN_CHECKS_TIMEOUT_MS);
    join->checks_before_start = checks_before_start(plan);
    join->enforces_health = plan_number(plan, OPT_HEALTH) == HEALTH_ENFORCE;
}

static void start_round(struct health_monitor *monitor, int64_t round)
{
    monitor->round = round;
    evtimer_del(monitor->first_check_timer);
    health_checker_start(monitor->checker);
}

static void first_check_cb(evutil_socket_t fd, short events, void *monitor)
{
    start_round(monitor, 0);
}

static void maybe_start_round(struct health_monitor *monitor)
{
    if (monitor->wanted_round > MAX(monitor->round, 0) && !monitor->has_attempt)
        start_round(monitor, monitor->wanted_round);
}

static void changed_cb(void *arg)
{
    struct health_monitor *monitor = arg;
    struct node_health health = health_checker_result(monitor->checker);
    const char *note = health_checker_fact(monitor->checker, LINE_GPU_NOTE);
    const char *problem = health_checker_nvml_problem(monitor->checker);

    if (problem && !monitor->has_warned_of_nvml)
        log_warning("the health of the GPUs on %s is unknown: %s",
                    plan_node_name(monitor->plan), problem);
    monitor->has_warned_of_nvml |= problem != NULL;
    log_debug("the health checks of %s find %s%s%s",
              plan_node_name(monitor->plan),
              health.finding ? health.finding : "no fault", note ? "; " : "",
              note ? note : "");
    health.round = monitor->round;
    monitor->handlers.checked(&health, monitor->handlers.arg);
    if (!health_checker_memory_is_held(monitor->checker)) {
        evtimer_del(monitor->memory_timer);
        monitor->handlers.ready(monitor->handlers.arg);
    }
}

static void memory_timeout_cb(evutil_socket_t fd, short events, void *arg)
{
    struct health_monitor *monitor = arg;

    log_warning("processes that have ended still hold GPU memory on %s; the "
                "workers start anyway",
                plan_node_name(monitor->plan));
    monitor->handlers.ready(monitor->handlers.arg);
}

struct health_monitor *health_monitor_create(struct event_base *base,
                                             const struct plan *plan,
                                             struct health_handlers handlers)
{
    struct health_settings settings = choose_checks(plan);

    if (!settings.checks_gpus)
        return NULL;

    struct health_monitor *monitor = xcalloc(1, sizeof(*monitor));
    *monitor = (struct health_monitor){plan, handlers, command_base_env(plan),
                                       .round = NO_ROUND};
    settings.env = monitor->env.items ? monitor->env.items : plan->process->env;
    monitor->checker =
        health_checker_create(base, settings, changed_cb, monitor);
    monitor->first_check_timer =
        xcheck(evtimer_new(base, first_check_cb, monitor));
    monitor->memory_timer =
        xcheck(evtimer_new(base, memory_timeout_cb, monitor));
    if (checks_before_start(plan))
        start_round(monitor, 0);
    return monitor;
}

void health_monitor_destroy(struct health_monitor *monitor)
{
    if (!monitor)
        return;
    health_checker_destroy(monitor->checker);
    event_free(monitor->first_check_timer);
    event_free(monitor->memory_timer);
    strv_clear(&monitor->env);
    free(monitor);
}

void health_monitor_follow(struct health_monitor *monitor,
                           const struct run_state *run)
{
    if (!monitor)
        return;
    if (monitor->round == NO_ROUND && run->phase == PHASE_RUNNING &&
        !evtimer_pending(monitor->first_check_timer, NULL))
        timer_start(monitor->first_check_timer, FIRST_CHECK_DELAY_MS);
    monitor->wanted_round = run->health_round;
    maybe_start_round(monitor);
}

void health_monitor_attempt_began(struct health_monitor *monitor)
{
    if (!monitor)
        return;
    monitor->has_attempt = true;
    health_checker_forget_program_xid(monitor->checker);
    if (!health_checker_memory_is_held(monitor->checker))
        return;
    log_info("waiting for the GPU memory of the last workers on %s to be freed",
             plan_node_name(monitor->plan));
    timer_start(monitor->memory_timer,
                MIN(plan_number(monitor->plan, OPT_HEALTH_TIMEOUT),
                    GPU_MEMORY_TIMEOUT_MS));
}

void health_monitor_attempt_closed(struct health_monitor *monitor)
{
    if (!monitor)
        return;
    monitor->has_attempt = false;
    evtimer_del(monitor->memory_timer);
    maybe_start_round(monitor);
}

bool health_monitor_delays_start(const struct health_monitor *monitor)
{
    return monitor && evtimer_pending(monitor->memory_timer, NULL);
}
