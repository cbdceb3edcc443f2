/*
 * Adds up the launchers' safeguard reports, and has one launcher print each
 * warning, once in the run. A launcher sees only its own workers, and another
 * node's may be the ones that have a group or a handler.
 */
#include <stdlib.h>

#include "src/coordinator/service.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

#define MAX_WARNINGS 16

/* What the members have reported of the present attempt. */
struct attempt_findings {
    struct safeguard_report *by_member; /* by placement index; or NULL */
    int members;
    bool has_group;
    int lone_ranks;
    int ranks_without_handler;
};

struct safeguards {
    struct coordinator *coord;
    struct attempt_findings findings;
    struct strv printed;
};

static void warn_once(struct safeguards *safeguards,
                      const struct member_record *member, const char *text)
{
    if (safeguards->printed.count == MAX_WARNINGS ||
        strv_contains(&safeguards->printed, text))
        return;
    strv_push(&safeguards->printed, text);
    coordinator_send(
        safeguards->coord, member,
        &(struct message){MESSAGE_NOTICE, .notice = {text, .warning = true}});
}

static void warn_of_unhandled_signal(struct safeguards *safeguards,
                                     const struct member_record *member,
                                     int signal)
{
    char *text = xasprintf(
        "no worker handles %s, so --checkpoint-signal will kill the job and "
        "nothing will be saved; set a handler that saves a checkpoint, and "
        "have a wrapper script start the program with exec",
        signal_label(signal).text);

    warn_once(safeguards, member, text);
    free(text);
}

/* A member repeats its findings, so only what is new may be counted. */
static void add_report(struct attempt_findings *findings,
                       const struct member_record *member,
                       const struct safeguard_report *report)
{
    struct safeguard_report *last =
        &findings->by_member[member->placement.index];

    findings->has_group |= report->has_group;
    findings->lone_ranks += report->lone_ranks - last->lone_ranks;
    last->lone_ranks = report->lone_ranks;
    if (report->unhandled_signal && !last->unhandled_signal) {
        findings->ranks_without_handler += member->joined.join.workers;
        last->unhandled_signal = report->unhandled_signal;
    }
}

static void on_message(void *state, const struct member_record *member,
                       const struct message *message)
{
    struct safeguards *safeguards = state;
    struct attempt_findings *findings = &safeguards->findings;
    const struct safeguard_report *report = &message->safeguards;

    if (!member->active || !coordinator_has_workers(safeguards->coord) ||
        report->attempt != coordinator_attempt(safeguards->coord))
        return;
    if (report->warning)
        warn_once(safeguards, member, report->warning);
    if (!findings->by_member) {
        findings->members = coordinator_active_members(safeguards->coord);
        findings->by_member =
            xcalloc(findings->members + 1, sizeof(*findings->by_member));
    }
    /* In a rebuilt run, the index is only what the member has claimed. */
    if (member->placement.index >= findings->members)
        return;
    add_report(findings, member, report);
    if (findings->lone_ranks > 1 && !findings->has_group)
        warn_once(safeguards, member,
                  "several ranks take optimizer steps, but none has joined a "
                  "process group, so each trains a model of its own; call "
                  "torch.distributed.init_process_group and use DDP, or in "
                  "Lightning leave out devices=1, or start only one worker");
    if (report->unhandled_signal &&
        findings->ranks_without_handler == member->placement.world_size)
        warn_of_unhandled_signal(safeguards, member, report->unhandled_signal);
}

static void on_attempt_over(void *state)
{
    struct safeguards *safeguards = state;

    free(safeguards->findings.by_member);
    safeguards->findings = (struct attempt_findings){0};
}

static void *create(struct coordinator *coord)
{
    struct safeguards *safeguards = xcalloc(1, sizeof(*safeguards));

    safeguards->coord = coord;
    return safeguards;
}

static void destroy(void *state)
{
    strv_clear(&((struct safeguards *)state)->printed);
    free(state);
}

const struct coordinator_service safeguards_coordinator_service = {
    .messages = MESSAGE_BIT(MESSAGE_SAFEGUARDS),
    .create = create,
    .destroy = destroy,
    .on_message = on_message,
    .on_attempt_over = on_attempt_over,
};
