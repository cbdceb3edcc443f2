/*
 * What the launchers' health checks mean for the run. docs/health.md has the
 * rules for users.
 *
 * Each launcher checks its node in rounds, and has the latest result in its
 * member_state. We wait for a round before we choose the nodes of an attempt or
 * give a verdict. node_selection.c then prefers the nodes without a finding,
 * and never takes one that is barred by --health enforce.
 */
#include <assert.h>
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/slurm/hostlist.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

/* A launcher ends its own checks on time, so this is for one that is frozen. */
#define ANSWER_MARGIN_MS 2000
#define SLOW_CHECK_MS 5000
#define MAX_WARNINGS 16

struct health_summary health_summarize(const struct coordinator *coord)
{
    struct health_summary summary = {0};

    for (EACH_NODE(node, &coord->roster)) {
        summary.nodes_with_findings += node_finding(node) != NULL;
        summary.barred_nodes += node_is_barred(node);
    }
    return summary;
}

/*
 * With only the default checks, neither a first start nor a spare may delay the
 * run.
 */
static bool owes_result(const struct member_record *member, int64_t round)
{
    const struct join *join = &member->joined.join;

    return join->health_timeout_ms > 0 && member->link && !member->lost &&
           !member->leaving_signal &&
           (join->checks_before_start || (round > 0 && member->active)) &&
           (!member->health.has_result || member->health.round < round);
}

/* The launchers then print the attempt's cause too, as for a slow stop. */
static void announce_wait(struct coordinator *coord,
                          const struct member_record *member)
{
    coord->current.has_announced_checks = true;
    if (coord->phase == PHASE_STOPPING) {
        coord->current.stop_is_slow = true;
        send_run_state_to_all(coord);
    }
    coordinator_notify(
        coord, false, "waiting for the health checks, as on %s, for up to %s",
        member->node->name,
        duration_label(member->joined.join.health_timeout_ms).text);
}

/* Whether results are yet to come. If so, a tick follows each of them. */
bool health_is_awaited(struct coordinator *coord)
{
    struct attempt_state *current = &coord->current;
    int64_t round = coordinator_health_round(coord);

    if (round == 0 && coord->phase == PHASE_STOPPING)
        return false;
    if (round > current->awaited_round) {
        current->awaited_round = round;
        current->awaited_since_ms = coord->now_ms;
    }
    for (EACH_MEMBER(member, &coord->roster)) {
        int64_t since_ms =
            round > 0 ? MAX(member->joined_ms, current->awaited_since_ms)
                      : member->joined_ms;

        if (!owes_result(member, round) ||
            coordinator_is_due(coord,
                               since_ms + ANSWER_MARGIN_MS +
                                   member->joined.join.health_timeout_ms))
            continue;
        if (!current->has_announced_checks && coord->phase != PHASE_RUNNING &&
            coordinator_is_due(coord, since_ms + SLOW_CHECK_MS))
            announce_wait(coord, member);
        return true;
    }
    return false;
}

/* A fault that all nodes share must not flood the output of a large run. */
static void warn_of_finding(struct coordinator *coord, const char *node,
                            const char *finding)
{
    int *warnings = &coord->bad_nodes.warnings;

    if (*warnings > MAX_WARNINGS)
        return;
    if (++*warnings <= MAX_WARNINGS)
        coordinator_notify(coord, true, "%s has failed a health check: %.*s",
                           node, FINDING_MAX_BYTES, finding);
    else
        coordinator_notify(coord, true,
                           "more nodes have failed a health check; rankctl "
                           "status and --report list them");
}

static void note_finding(struct coordinator *coord,
                         const struct roster_node *node,
                         const struct node_health *health)
{
    bool keeps_ranks =
        !node_is_barred(node) &&
        (node->position != NO_POSITION || !coord->run_instance_id);

    coordinator_note_bad_node(coord, node->name, health->fault, health->finding,
                              keeps_ranks ? NODE_WARNED : NODE_SET_ASIDE);
}

/* Only a GPU's Xid comes while the workers run, and they cannot save then. */
static void stop_workers_on_bad_node(struct coordinator *coord,
                                     const struct member_record *member)
{
    char *message = xasprintf("the workers are stopped, since %s has failed a "
                              "health check (--health enforce)",
                              member->node->name);
    struct cause cause = cause_of_run(CAUSE_UNHEALTHY, member->node->name,
                                      message, coord->now_ms);

    cause.final = false;
    coord->current.replaces_node = coord->current.restart_requested = true;
    coordinator_record_cause(coord, &cause, member->node->key);
    coordinator_stop_attempt(coord, message);
    free(message);
}

/* The same result comes again in each of the member's states. */
void health_handle_report(struct coordinator *coord,
                          struct member_record *member,
                          const struct node_health *health)
{
    const struct node_health *last = &member->health;
    bool is_new_finding =
        health->finding && !streq(health->finding, last->finding);
    /* An earlier coordinator has printed what a member brings along. */
    bool is_known = member->joined.join.rejoining && !last->has_result &&
                    coord->phase == PHASE_JOINING;
    /* A new round matters only once all have stopped, as our caller checks. */
    bool is_in_stop = coord->phase == PHASE_STOPPING && member->active;

    if (!health->has_result)
        return;
    if (!last->has_result || !streq(health->finding, last->finding) ||
        (health->round != last->round && !is_in_stop)) {
        /* The node may have become one that the run can grow by. */
        coord->has_newcomers |= !member->active;
        coordinator_wake_at(coord, coord->now_ms);
    }
    if (!streq(health->driver, last->driver) ||
        !streq(health->ports, last->ports))
        services_on_health(coord);
    node_health_replace(&member->health, health);
    if (is_new_finding && !is_known) {
        const struct bad_node *listed = bad_nodes_find(
            &coord->bad_nodes.list, member->node->name, health->fault);

        /* Several of the run's nodes may be launchers on one host. */
        if (!listed || listed->attempt != coord->attempt ||
            !streq(listed->reason, health->finding))
            warn_of_finding(coord, member->node->name, health->finding);
        note_finding(coord, member->node, health);
    }
    if (health->finding && member->joined.join.enforces_health &&
        member->active && coordinator_may_replace_node(coord) &&
        coord->current.cause.kind == CAUSE_NONE)
        stop_workers_on_bad_node(coord, member);
}

static const char *program_xid_of(const struct roster_node *node)
{
    for (int task = 0; task < node->tasks; task++) {
        const struct member_record *member = node->members_by_task[task];

        if (member && member->health.program_xid)
            return member->health.program_xid;
    }
    return NULL;
}

static void set_text(const char **kept, const char *text)
{
    free((char *)*kept);
    *kept = text ? xstrndup(text, FINDING_MAX_BYTES) : NULL;
}

static bool can_do_without(const struct coordinator *coord,
                           const struct roster_node *node)
{
    if (!coordinator_may_change_nodes(coord))
        return false;
    return node_is_barred(node)
               ? nodes_count_usable(coord, true) >= nodes_needed(coord)
               : nodes_have_healthy_spare(coord);
}

/*
 * Adds the blamed node's finding to the cause. If that is about hardware, the
 * node's replacement uses up no restart. But that holds only once for each
 * node, or a failing script could go back and forth between two of them.
 */
void health_explain_failure(struct coordinator *coord)
{
    struct attempt_state *current = &coord->current;
    struct cause *cause = &current->cause;
    struct roster_node *node =
        current->culprit ? roster_find_node(&coord->roster, current->culprit)
                         : NULL;

    if (!node || current->is_held || coordinator_health_round(coord) == 0 ||
        cause->kind == CAUSE_UNHEALTHY || cause->blame == BLAME_STOPPED_BY_US)
        return;

    const struct node_health *health = node_finding(node);
    set_text(&cause->finding, health ? health->finding : NULL);
    set_text(&cause->program_xid, program_xid_of(node));
    cause->has_hardware_finding =
        health && node_fault_is_hardware(health->fault);
    if (cause->has_hardware_finding && !node->had_free_swap &&
        can_do_without(coord, node))
        node->had_free_swap = current->replaces_node = true;
}

/*
 * Call this when the nodes of an attempt have been chosen. The line repeats a
 * finding, since launchers that joined later have not seen its warning.
 */
void health_note_selection(struct coordinator *coord)
{
    const char *finding = NULL;
    struct strv names = {0};

    for (EACH_NODE(node, &coord->roster)) {
        const struct node_health *health = node_finding(node);
        bool is_aside = health && node->position == NO_POSITION;

        if (health)
            note_finding(coord, node, health);
        if (is_aside && !node->was_set_aside) {
            strv_push(&names, node->name);
            finding = health->finding;
        }
        node->was_set_aside = is_aside;
    }
    if (names.count == 1) {
        coordinator_notify(coord, true, "%s is set aside: %.*s", names.items[0],
                           FINDING_MAX_BYTES, finding);
    } else if (names.count > 1) {
        strv_sort(&names);

        char *nodes = hostlist_fold(&names);
        coordinator_notify(coord, true,
                           "%.300s are set aside after failed health checks",
                           nodes);
        free(nodes);
    }
    strv_clear(&names);
}

/* The launchers print and report only the last cause of an attempt. */
static char *describe_earlier(const struct cause *earlier)
{
    if (!cause_is_worker_exit(earlier) || earlier->kind == CAUSE_NONE ||
        earlier->blame == BLAME_STOPPED_BY_US)
        return xstrdup("");

    const char *detail = earlier->message ? earlier->message : "";
    char *headline = cause_headline(earlier);
    char *text =
        xasprintf("; before that, %s%s%.*s", headline, *detail ? ": " : "",
                  (int)strcspn(detail, "\n"), detail);
    free(headline);
    return text;
}

static char *describe_barred(const struct coordinator *coord)
{
    struct strv names = {0};

    for (EACH_NODE(node, &coord->roster))
        if (node_is_barred(node))
            strv_push(&names, node->name);

    strv_sort(&names);

    char *nodes = hostlist_fold(&names);
    char *earlier = describe_earlier(&coord->current.cause);
    char *text = xasprintf(
        "too few healthy nodes are left (--health enforce): %.300s %s failed "
        "a health check%s",
        nodes, names.count == 1 ? "has" : "have", earlier);
    free(earlier);
    free(nodes);
    strv_clear(&names);
    return text;
}

/* Ends a run that has too few nodes, of which at least one is barred. */
void health_end_run(struct coordinator *coord)
{
    const struct roster_node *first = NULL;

    for (EACH_NODE(node, &coord->roster))
        if (node_is_barred(node) &&
            (!first || streq(node->key, coord->current.culprit)))
            first = node;
    assert(first);

    char *message = describe_barred(coord);
    struct cause cause =
        cause_of_run(CAUSE_UNHEALTHY, first->name, message, coord->now_ms);

    bad_nodes_count_failure(coord);
    for (EACH_NODE(node, &coord->roster))
        if (node_is_barred(node))
            note_finding(coord, node, node_finding(node));
    cause.finding = node_finding(first)->finding;
    coordinator_explain_cause(coord, &cause, NULL);
    phase_enter(coord, PHASE_OVER, message);
    free(message);
}
