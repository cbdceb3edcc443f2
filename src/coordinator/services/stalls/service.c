/* The coordinator's half: keeps each rank's figures during an attempt. */
#include <stdlib.h>

#include "src/coordinator/services/stalls/state.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

struct attempt_watch *watch_find(const struct coordinator *coord)
{
    const struct run_watch *all = coord->services[RUN_SERVICE_STALLS];

    return all ? all->attempt : NULL;
}

static struct attempt_watch *
attempt_watch_create(const struct coordinator *coord)
{
    struct attempt_watch *watch = xcalloc(1, sizeof(*watch));

    for (EACH_MEMBER(member, &coord->roster)) {
        watch->members += member->active;
        watch->world_size += member->active ? member->joined.join.workers : 0;
    }
    watch->facts = xcalloc(watch->world_size + 1, sizeof(*watch->facts));
    watch->ranks = xcalloc(watch->world_size + 1, sizeof(*watch->ranks));
    watch->by_member = xcalloc(watch->members + 1, sizeof(*watch->by_member));
    watch->progress_ms = NO_CONTACT;
    watch->replace_deadline_ms = NEVER;
    for (EACH_MEMBER(member, &coord->roster))
        for (int i = 0;
             watch_covers(watch, member) && i < member->joined.join.workers;
             i++)
            watch->facts[member->placement.first_rank + i] =
                (struct rank_facts){member->joined.join.node, member->node->key,
                                    member->placement.first_local_rank + i, 0};
    return watch;
}

/* Not so in a --shards run that has gone on without a node. */
bool watch_covers(const struct attempt_watch *watch,
                  const struct member_record *member)
{
    return member->active && member->placement.index < watch->members &&
           member->placement.first_rank + member->joined.join.workers <=
               watch->world_size;
}

static struct run_watch *run_watch_open(struct coordinator *coord)
{
    struct run_watch *all = coord->services[RUN_SERVICE_STALLS];

    if (!all) {
        all = coord->services[RUN_SERVICE_STALLS] = xcalloc(1, sizeof(*all));
        all->replaced_slot = NO_POSITION;
    }
    return all;
}

struct attempt_watch *watch_open(struct coordinator *coord)
{
    struct run_watch *all = run_watch_open(coord);

    if (!all->attempt)
        all->attempt = attempt_watch_create(coord);
    return all->attempt;
}

void watch_tell(struct coordinator *coord, struct stall_event news)
{
    news.attempt = coord->attempt;
    for (EACH_MEMBER(member, &coord->roster))
        coordinator_send(
            coord, member,
            &(struct message){.type = MESSAGE_STALL, .stall = news});
}

static void take_report(struct coordinator *coord,
                        const struct member_record *member,
                        const struct progress_report *report)
{
    struct attempt_watch *watch = watch_find(coord);
    int workers = member->joined.join.workers;

    for (int i = 0; i < workers && i < (int)report->steps.count; i++)
        watch->facts[member->placement.first_rank + i].steps =
            report->steps.items[i];
    if (report->expected) {
        run_watch_open(coord)->has_progress = true;
        watch->wishes = *report;
        watch->wishes.steps = (struct int64_list){0};
        watch->wishes.windows = (struct step_window_list){0};
    }
    for (size_t i = 0; i < report->windows.count; i++)
        stragglers_add_window(coord, member, &report->windows.items[i]);
    hangs_take_report(coord, member, report);
}

/* Every node may have the same warning from unwatched.c. One prints it. */
static void take_warning(struct coordinator *coord,
                         const struct member_record *member,
                         const struct stall_event *news)
{
    struct run_watch *all = run_watch_open(coord);
    bool holds = news->kind == STALL_NO_PROBE ||
                 (news->kind == STALL_NO_STEPS && !all->has_progress);

    if (!holds || !news->text || all->warned_of_unwatched)
        return;
    all->warned_of_unwatched = true;
    coordinator_send(coord, member,
                     &(struct message){.type = MESSAGE_NOTICE,
                                       .notice = {news->text, true}});
}

static void receive(struct coordinator *coord, struct member_record *member,
                    const struct message *message)
{
    bool is_report = message->type == MESSAGE_PROGRESS;

    if (message->type == MESSAGE_STALL)
        take_warning(coord, member, &message->stall);
    if ((!is_report && message->type != MESSAGE_STACK) ||
        (coord->phase != PHASE_RUNNING && coord->phase != PHASE_STOPPING) ||
        (is_report ? message->progress.attempt : message->stack.attempt) !=
            coord->attempt)
        return;

    struct attempt_watch *watch = watch_open(coord);
    if (!watch_covers(watch, member))
        return;
    if (is_report)
        take_report(coord, member, &message->progress);
    else if (watch->round.open && message->stack.round == watch->round.number)
        diagnosis_add(watch->round.diagnosis, &message->stack);
}

static void tick(struct coordinator *coord)
{
    if (!watch_find(coord))
        return;
    stragglers_tick(coord);
    hangs_tick(coord);
}

static void attempt_over(struct coordinator *coord)
{
    struct run_watch *all = coord->services[RUN_SERVICE_STALLS];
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
static void member_removed(struct coordinator *coord,
                           struct member_record *member)
{
    if (member->active)
        attempt_over(coord);
}

static void destroy(struct coordinator *coord)
{
    attempt_over(coord);
    free(coord->services[RUN_SERVICE_STALLS]);
}

const struct coordinator_service stalls_coordinator_service = {
    receive, tick, member_removed, attempt_over, destroy};
