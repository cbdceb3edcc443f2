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

struct worker {
    pid_t pid;         /* 0 unless it runs */
    int64_t python_ms; /* since when it is known to be Python, or NEVER */
    bool has_called;
};

/* One look at the processes, on a thread. */
struct search {
    struct unwatched *owner; /* NULL once the attempt is over */
    struct proc_list pythons;
};

struct unwatched {
    const struct service_context *context;
    const struct plan *plan;
    struct suspend_clock clock;
    int64_t began_ms, patience_ms;
    struct worker *workers;
    int exited;
    struct search *search; /* or NULL */
    bool has_probe, has_progress, has_warned;
};

static bool names_python(const char *path)
{
    const char *version = str_skip_prefix(basename(path), "python");

    return version && (!*version || strchr("23", *version));
}

/*
 * A script with a #! line gives the process its own name, so ask for the file.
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
    struct proc_list *found = &((struct search *)arg)->pythons;
    size_t kept = 0;

    proc_list_descendants(found);
    for (size_t i = 0; i < found->count; i++)
        if (runs_python(&found->items[i]))
            found->items[kept++] = found->items[i];
    found->count = kept;
}

static void send_warning(struct unwatched *watch, enum stall_event_kind kind,
                         const char *text)
{
    struct stall_event news = {
        .kind = kind, .attempt = watch->context->run->attempt, .text = text};

    if (!watch->has_warned)
        service_send(watch->context,
                     &(struct message){.type = MESSAGE_STALL, .stall = news});
    watch->has_warned = true;
}

static void warn_of_missing_probe(struct unwatched *watch, int worker)
{
    char *text = xasprintf(
        "--hang-timeout does not cover rank %d (%s), which has reported no "
        "progress: %s, or call `rankctl progress` at each step",
        watch->context->run->placement.first_rank + worker,
        watch->context->node->name,
        plan_on(watch->plan, OPT_NO_PROBE)
            ? "--no-probe keeps rankrun from counting its steps; leave that out"
            : "its Python has not loaded rankrun's probe; start Python without "
              "-I, -E and -S, and have a wrapper or container keep PYTHONPATH, "
              "the folder at its front and the RANKRUN_* variables");

    send_warning(watch, STALL_NO_PROBE, text);
    free(text);
}

static bool is_silent(const struct worker *worker)
{
    return worker->pid > 0 && !worker->has_called;
}

static void schedule_look(struct unwatched *watch)
{
    int64_t now_ms = suspend_clock_read(&watch->clock);
    int64_t gap_ms =
        MIN((now_ms - watch->began_ms) / 4, SEARCH_INTERVAL_MAX_MS);

    suspend_clock_wake_at(&watch->clock,
                          now_ms + MAX(gap_ms, SEARCH_INTERVAL_MIN_MS));
}

/* Each worker leads a session, which its children inherit. */
static void take_pythons(struct unwatched *watch,
                         const struct proc_list *pythons)
{
    int64_t now_ms = suspend_clock_read(&watch->clock);

    for (int i = 0; i < watch->plan->workers; i++) {
        struct worker *worker = &watch->workers[i];

        for (size_t j = 0; j < pythons->count && is_silent(worker); j++)
            if (pythons->items[j].session == worker->pid)
                worker->python_ms = MIN(worker->python_ms, now_ms);
    }
}

static void search_done_cb(void *arg)
{
    struct search *search = arg;

    if (search->owner) {
        search->owner->search = NULL;
        take_pythons(search->owner, &search->pythons);
    }
    free(search->pythons.items);
    free(search);
}

static void look_cb(evutil_socket_t fd, short events, void *arg)
{
    struct unwatched *watch = arg;
    int64_t now_ms = suspend_clock_read(&watch->clock);
    bool any_silent = false, any_unknown = false;

    for (int i = 0; i < watch->plan->workers; i++) {
        const struct worker *worker = &watch->workers[i];

        if (!is_silent(worker))
            continue;
        any_silent = true;
        if (worker->python_ms == NEVER)
            any_unknown = true;
        else if (now_ms - worker->python_ms >= watch->patience_ms)
            warn_of_missing_probe(watch, i);
    }
    if (!any_silent || watch->has_warned) {
        suspend_clock_wake_at(&watch->clock, NEVER);
        return;
    }
    if (any_unknown && !watch->search) {
        watch->search = xcalloc(1, sizeof(*watch->search));
        watch->search->owner = watch;
        background_run(watch->context->base, search_job, search_done_cb,
                       watch->search);
    }
    schedule_look(watch);
}

/* Under --shards, the timeout needs no probe. */
static void *create(const struct service_context *context)
{
    const struct plan *plan = context->node->plan;
    int64_t timeout_ms = plan_number(plan, OPT_HANG_TIMEOUT);

    if (timeout_ms == 0 || plan_has_independent_workers(plan))
        return NULL;

    struct unwatched *watch = xcalloc(1, sizeof(*watch));
    watch->context = context;
    watch->plan = plan;
    watch->patience_ms = MAX(timeout_ms, TIMEOUT_MIN_MS);
    watch->workers = xcalloc(plan->workers + 1, sizeof(*watch->workers));
    suspend_clock_init(&watch->clock, context->base, look_cb, watch);
    return watch;
}

static void destroy(void *state)
{
    struct unwatched *watch = state;

    if (watch->search)
        watch->search->owner = NULL;
    suspend_clock_clear(&watch->clock);
    free(watch->workers);
    free(watch);
}

static void worker_started(void *state, int worker, pid_t pid)
{
    struct unwatched *watch = state;
    bool is_python = command_uses_python(watch->plan) ||
                     names_python(watch->plan->command.items[0]);

    watch->began_ms = suspend_clock_read(&watch->clock);
    watch->workers[worker].pid = pid;
    watch->workers[worker].python_ms = is_python ? watch->began_ms : NEVER;
    schedule_look(watch);
}

/* A worker that was killed at its start had no time to report. */
static void worker_exited(void *state, int index, int status)
{
    struct unwatched *watch = state;
    struct worker *worker = &watch->workers[index];
    bool ran_long = suspend_clock_read(&watch->clock) - watch->began_ms >=
                    watch->patience_ms;
    bool ended_by_itself =
        WIFEXITED(status) && WEXITSTATUS(status) < EXIT_CANNOT_RUN;

    if (is_silent(worker) && worker->python_ms != NEVER &&
        (ended_by_itself || ran_long))
        warn_of_missing_probe(watch, index);
    worker->pid = 0;
    /* Any earlier, a missing step could not be told from a long start-up. */
    if (++watch->exited == watch->plan->workers && watch->has_probe &&
        !watch->has_progress && (status == 0 || ran_long))
        send_warning(watch, STALL_NO_STEPS,
                     "--hang-timeout never applied, because it begins at the "
                     "first step of a torch.optim optimizer, and rankrun saw "
                     "none; call rankrun.progress() at each step if the script "
                     "trains in another way or in a child process");
}

/* This only takes note of the call, which stalls_service serves. */
static void note_call(void *state, const struct call *call)
{
    struct unwatched *watch = state;

    if (call->kind == CALL_OFFER_STACKS)
        watch->has_probe = true;
    else if (call->kind == CALL_PROBE_OFF)
        watch->has_warned = true; /* stalls_service prints the probe's reason */
    else
        watch->has_progress = true;
    watch->workers[call->worker].has_called = true;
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
    .worker_started = worker_started,
    .worker_exited = worker_exited,
};
