/* The coordinator's half: keeps each rank's figures during an attempt. */
#include <stdlib.h>

#include "src/coordinator/services/stalls/state.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

struct attempt_watch *watch_find(const struct run *run)
{
    const struct run_watch *all = run->services[RUN_SERVICE_STALLS];

    return all ? all->attempt : NULL;
}

static struct attempt_watch *attempt_watch_create(const struct run *run)
{
    struct attempt_watch *watch = xcalloc(1, sizeof(*watch));

    for (EACH_SEAT(seat, &run->roster)) {
        watch->members += seat->active;
        watch->world_size += seat->active ? seat->joined.join.workers : 0;
    }
    watch->facts = xcalloc(watch->world_size + 1, sizeof(*watch->facts));
    watch->ranks = xcalloc(watch->world_size + 1, sizeof(*watch->ranks));
    watch->by_member = xcalloc(watch->members + 1, sizeof(*watch->by_member));
    watch->progress_ms = NO_CONTACT;
    watch->replace_due_ms = NEVER;
    for (EACH_SEAT(seat, &run->roster))
        for (int i = 0;
             watch_covers(watch, seat) && i < seat->joined.join.workers; i++)
            watch->facts[seat->placement.first_rank + i] =
                (struct rank_facts){seat->joined.join.node, seat->node->key,
                                    seat->placement.first_local_rank + i, 0};
    return watch;
}

/* Not so in a --shards run that has gone on without a node. */
bool watch_covers(const struct attempt_watch *watch, const struct seat *seat)
{
    return seat->active && seat->placement.index < watch->members &&
           seat->placement.first_rank + seat->joined.join.workers <=
               watch->world_size;
}

static struct run_watch *run_watch_open(struct run *run)
{
    struct run_watch *all = run->services[RUN_SERVICE_STALLS];

    if (!all) {
        all = run->services[RUN_SERVICE_STALLS] = xcalloc(1, sizeof(*all));
        all->replaced_slot = NO_SLOT;
    }
    return all;
}

struct attempt_watch *watch_open(struct run *run)
{
    struct run_watch *all = run_watch_open(run);

    if (!all->attempt)
        all->attempt = attempt_watch_create(run);
    return all->attempt;
}

void watch_tell(struct run *run, struct stall_news news)
{
    news.attempt = run->attempt;
    for (EACH_SEAT(seat, &run->roster))
        run_send(run, seat,
                 &(struct message){.type = MESSAGE_STALL, .stall = news});
}

static void take_report(struct run *run, const struct seat *seat,
                        const struct progress_report *report)
{
    struct attempt_watch *watch = watch_find(run);
    char *at = (char *)report->steps;

    for (int i = 0; at && i < seat->joined.join.workers; i++)
        watch->facts[seat->placement.first_rank + i].steps =
            strtoll(at, &at, 10);
    if (report->expected) {
        run_watch_open(run)->has_progress = true;
        watch->wishes = *report;
        watch->wishes.steps = watch->wishes.windows = NULL;
    }
    stragglers_take_windows(run, seat, report->windows ? report->windows : "");
    hangs_take_report(run, seat, report);
}

/* Every node may have the same warning from unwatched.c. One prints it. */
static void take_warning(struct run *run, const struct seat *seat,
                         const struct stall_news *news)
{
    struct run_watch *all = run_watch_open(run);
    bool holds = news->kind == STALL_NO_PROBE ||
                 (news->kind == STALL_NO_STEPS && !all->has_progress);

    if (!holds || !news->text || all->warned_of_unwatched)
        return;
    all->warned_of_unwatched = true;
    run_send(run, seat,
             &(struct message){.type = MESSAGE_NOTICE,
                               .remark = {news->text, true}});
}

static void receive(struct run *run, struct seat *seat,
                    const struct message *message)
{
    bool is_report = message->type == MESSAGE_PROGRESS;

    if (message->type == MESSAGE_STALL)
        take_warning(run, seat, &message->stall);
    if ((!is_report && message->type != MESSAGE_STACK) ||
        (run->phase != PHASE_RUNNING && run->phase != PHASE_STOPPING) ||
        (is_report ? message->progress.attempt : message->stack.attempt) !=
            run->attempt)
        return;

    struct attempt_watch *watch = watch_open(run);
    if (!watch_covers(watch, seat))
        return;
    if (is_report)
        take_report(run, seat, &message->progress);
    else if (watch->round.open && message->stack.round == watch->round.number)
        diagnosis_add(watch->round.diagnosis, &message->stack);
}

static void tick(struct run *run)
{
    if (!watch_find(run))
        return;
    stragglers_tick(run);
    hangs_tick(run);
}

static void attempt_over(struct run *run)
{
    struct run_watch *all = run->services[RUN_SERVICE_STALLS];
    struct attempt_watch *watch = all->attempt;

    if (!watch)
        return;
    for (int i = 0; i < OPEN_WINDOWS; i++)
        free(watch->windows[i].own_us);
    diagnosis_destroy(watch->round.diagnosis);
    free(watch->by_member);
    free(watch->ranks);
    free(watch->facts);
    free(watch);
    all->attempt = NULL;
}

/* The facts borrow the seat's texts. */
static void seat_gone(struct run *run, struct seat *seat)
{
    if (seat->active)
        attempt_over(run);
}

static void destroy(struct run *run)
{
    attempt_over(run);
    free(run->services[RUN_SERVICE_STALLS]);
}

const struct run_service stalls_run_service = {receive, tick, seat_gone,
                                               attempt_over, destroy};
