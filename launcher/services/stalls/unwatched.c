/*
 * Warns when --hang-timeout cannot apply to a Python worker, because the probe
 * did not load or saw no step. Workers that are not Python, and those that
 * report their own progress, get no warning.
 *
 * A wrapper script or a container hides whether a worker is Python. So while a
 * worker has not called, we look for a Python among its processes: often at
 * first, and then more and more rarely.
 *
 * The coordinator sends the run's first warning back to be printed, and drops
 * the others.
 */
#include <event2/event.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/common/command.h"
#include "launcher/services/service.h"
#include "src/util/background.h"
#include "src/util/clock.h"
#include "src/util/exit_codes.h"
#include "src/util/proc.h"
#include "src/util/str.h"
#include "src/util/suspend_clock.h"
#include "src/util/xalloc.h"

#define SEARCH_INTERVAL_MIN_MS 100
#define SEARCH_INTERVAL_MAX_MS 10000
/* Python may need this long to load the probe on a busy node. */
#define TIMEOUT_MIN_MS 5000

struct unwatched_worker {
    pid_t pid;         /* 0 unless it runs */
    int64_t python_ms; /* since when it is known to be Python, or NEVER */
    bool has_called;
};

/* One search of the processes, which runs on a thread. */
struct python_search {
    struct unwatched *owner; /* NULL once the attempt is over */
    struct proc_list pythons;
};

struct unwatched {
    const struct service_context *context;
    const struct plan *plan;
    struct suspend_clock clock;
    int64_t began_ms, load_timeout_ms;
    struct unwatched_worker *workers;
    int exited;
    struct python_search *search; /* or NULL */
    bool has_probe, has_progress, has_warned;
};

static bool names_python(const char *path)
{
    const char *version = str_skip_prefix(basename(path), "python");

    return version && (!*version || strchr("23", *version));
}

/*
 * A script with a #! line gives the process its own name, so we read which file
 * it executes.
 */
static bool runs_python(const struct proc *process)
{
    char *link = xasprintf("/proc/%d/exe", process->pid), path[PATH_MAX] = "";
    bool readable = readlink(link, path, sizeof(path) - 1) > 0;

    free(link);
    return names_python(readable ? path : process->name);
}

static void search_job(void *arg)
{
    struct proc_list *found = &((struct python_search *)arg)->pythons;
    size_t kept = 0;

    proc_list_descendants(found);
    for (size_t i = 0; i < found->count; i++)
        if (runs_python(&found->items[i]))
            found->items[kept++] = found->items[i];
    found->count = kept;
}

static void send_warning(struct unwatched *unwatched,
                         enum stall_event_kind kind, const char *text)
{
    struct stall_event event = {.kind = kind,
                                .attempt = unwatched->context->run->attempt,
                                .text = text};

    if (!unwatched->has_warned)
        service_send(unwatched->context,
                     &(struct message){.type = MESSAGE_STALL, .stall = event});
    unwatched->has_warned = true;
}

static void warn_of_missing_probe(struct unwatched *unwatched, int worker)
{
    char *text = xasprintf(
        "--hang-timeout does not cover rank %d (%s), which has reported no "
        "progress: %s, or call `rankctl progress` at each step",
        unwatched->context->run->placement.first_rank + worker,
        unwatched->context->node->name,
        plan_on(unwatched->plan, OPT_NO_PROBE)
            ? "--no-probe keeps rankrun from counting its steps; leave that out"
            : "its Python has not loaded rankrun's probe; start Python without "
              "-I, -E and -S, and have a wrapper or container keep PYTHONPATH, "
              "the folder at its front and the RANKRUN_* variables");

    send_warning(unwatched, STALL_NO_PROBE, text);
    free(text);
}

static bool is_silent(const struct unwatched_worker *worker)
{
    return worker->pid > 0 && !worker->has_called;
}

static void schedule_check(struct unwatched *unwatched)
{
    int64_t now_ms = suspend_clock_read(&unwatched->clock);
    int64_t interval_ms =
        MIN((now_ms - unwatched->began_ms) / 4, SEARCH_INTERVAL_MAX_MS);

    suspend_clock_wake_at(&unwatched->clock,
                          now_ms + MAX(interval_ms, SEARCH_INTERVAL_MIN_MS));
}

/* Each worker leads a session, which its children inherit. */
static void note_pythons(struct unwatched *unwatched,
                         const struct proc_list *pythons)
{
    int64_t now_ms = suspend_clock_read(&unwatched->clock);

    for (int i = 0; i < unwatched->plan->workers; i++) {
        struct unwatched_worker *worker = &unwatched->workers[i];

        for (size_t j = 0; j < pythons->count && is_silent(worker); j++)
            if (pythons->items[j].session == worker->pid)
                worker->python_ms = MIN(worker->python_ms, now_ms);
    }
}

static void search_done_cb(void *arg)
{
    struct python_search *search = arg;

    if (search->owner) {
        search->owner->search = NULL;
        note_pythons(search->owner, &search->pythons);
    }
    free(search->pythons.items);
    free(search);
}

static void check_cb(evutil_socket_t fd, short events, void *arg)
{
    struct unwatched *unwatched = arg;
    int64_t now_ms = suspend_clock_read(&unwatched->clock);
    bool any_silent = false, any_unknown = false;

    for (int i = 0; i < unwatched->plan->workers; i++) {
        const struct unwatched_worker *worker = &unwatched->workers[i];

        if (!is_silent(worker))
            continue;
        any_silent = true;
        if (worker->python_ms == NEVER)
            any_unknown = true;
        else if (now_ms - worker->python_ms >= unwatched->load_timeout_ms)
            warn_of_missing_probe(unwatched, i);
    }
    if (!any_silent || unwatched->has_warned) {
        suspend_clock_wake_at(&unwatched->clock, NEVER);
        return;
    }
    if (any_unknown && !unwatched->search) {
        unwatched->search = xcalloc(1, sizeof(*unwatched->search));
        unwatched->search->owner = unwatched;
        background_run(unwatched->context->base, search_job, search_done_cb,
                       unwatched->search);
    }
    schedule_check(unwatched);
}

/*
 * Independent workers, such as those of --shards, need no probe for the
 * timeout.
 */
static void *create(const struct service_context *context)
{
    const struct plan *plan = context->node->plan;
    int64_t timeout_ms = plan_number(plan, OPT_HANG_TIMEOUT);

    if (timeout_ms == 0 || plan_has_independent_workers(plan))
        return NULL;

    struct unwatched *unwatched = xcalloc(1, sizeof(*unwatched));
    unwatched->context = context;
    unwatched->plan = plan;
    unwatched->load_timeout_ms = MAX(timeout_ms, TIMEOUT_MIN_MS);
    unwatched->workers =
        xcalloc(plan->workers + 1, sizeof(*unwatched->workers));
    suspend_clock_init(&unwatched->clock, context->base, check_cb, unwatched);
    return unwatched;
}

static void destroy(void *state)
{
    struct unwatched *unwatched = state;

    if (unwatched->search)
        unwatched->search->owner = NULL;
    suspend_clock_clear(&unwatched->clock);
    free(unwatched->workers);
    free(unwatched);
}

static void on_worker_started(void *state, int worker, pid_t pid)
{
    struct unwatched *unwatched = state;
    bool is_python = command_uses_python(unwatched->plan) ||
                     names_python(unwatched->plan->command.items[0]);

    unwatched->began_ms = suspend_clock_read(&unwatched->clock);
    unwatched->workers[worker].pid = pid;
    unwatched->workers[worker].python_ms =
        is_python ? unwatched->began_ms : NEVER;
    schedule_check(unwatched);
}

/* A worker that was killed at its start had no time to report. */
static void on_worker_exited(void *state, int index, int status)
{
    struct unwatched *unwatched = state;
    struct unwatched_worker *worker = &unwatched->workers[index];
    bool ran_long =
        suspend_clock_read(&unwatched->clock) - unwatched->began_ms >=
        unwatched->load_timeout_ms;
    bool ended_by_itself =
        WIFEXITED(status) && WEXITSTATUS(status) < EXIT_CANNOT_RUN;

    if (is_silent(worker) && worker->python_ms != NEVER &&
        (ended_by_itself || ran_long))
        warn_of_missing_probe(unwatched, index);
    worker->pid = 0;
    /* Before the last exit, a missing step could also be a long start-up. */
    if (++unwatched->exited == unwatched->plan->workers &&
        unwatched->has_probe && !unwatched->has_progress &&
        (status == 0 || ran_long))
        send_warning(unwatched, STALL_NO_STEPS,
                     "--hang-timeout never applied, because it ends only "
                     "deadlocks until the first step of a torch.optim "
                     "optimizer, and rankrun saw "
                     "none; call rankrun.progress() at each step if the script "
                     "trains in another way or in a child process");
}

/* This only takes note of the call, which stalls_service serves. */
static void note_call(void *state, const struct api_call *call)
{
    struct unwatched *unwatched = state;

    if (call->kind == CALL_OFFER_STACKS)
        unwatched->has_probe = true;
    else if (call->kind == CALL_PROBE_OFF)
        unwatched->has_warned =
            true; /* stalls_service prints the probe's reason */
    else
        unwatched->has_progress = true;
    unwatched->workers[call->worker].has_called = true;
}

static const struct call_route calls[] = {
    {CALL_PROGRESS, note_call},
    {CALL_STEPS, note_call},
    {CALL_OFFER_STACKS, note_call},
    {CALL_PROBE_OFF, note_call},
    {0},
};

const struct service unwatched_service = {
    .calls = calls,
    .create = create,
    .destroy = destroy,
    .on_worker_started = on_worker_started,
    .on_worker_exited = on_worker_exited,
};
