/* Builds and sends the coordinator's messages to its members. */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/slurm/hostlist.h"
#include "src/util/xalloc.h"

#define NOTICES_PER_PERIOD 16384
#define NOTICE_PERIOD_MS 10000
#define STORE_ACL_BYTES 8192
#define REMEMBERED_WARNINGS 256
/* This keeps a run_state within the size of one message. */
#define NODE_LIST_MAX_BYTES 65536

void coordinator_send(struct coordinator *coord,
                      const struct member_record *member,
                      const struct message *message)
{
    if (member->link)
        coord->effects.send(member->link, message, coord->effects.arg);
}

/*
 * When a whole rack falls silent, telling every node about every other would
 * stall the run. So once a budget is spent, only one node is told.
 */
void coordinator_notify(struct coordinator *coord, bool warning,
                        const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);

    struct message notice = {
        .type = MESSAGE_NOTICE,
        .notice = {text, warning, .shows_time = coord->phase != PHASE_JOINING}};
    if (coord->sent.notices == 0 ||
        coord->now_ms - coord->sent.notices_since_ms >= NOTICE_PERIOD_MS) {
        coord->sent.notices_since_ms = coord->now_ms;
        coord->sent.notices = 0;
    }
    if (coord->sent.notices < NOTICES_PER_PERIOD) {
        coord->sent.notices += roster_count(&coord->roster);
        printers_choose(coord);
        for (EACH_MEMBER(member, &coord->roster))
            if (member->print_role == PRINTS_ALL)
                coordinator_send(coord, member, &notice);
    } else if (!coordinator_is_empty(coord)) {
        coordinator_send(coord,
                         coord->embedding_member ? coord->embedding_member
                                                 : coord->roster.members,
                         &notice);
    }
    free(text);
}

/* A step's launchers mostly have the same warnings. The first prints them. */
void send_new_warnings(struct coordinator *coord,
                       const struct member_record *member)
{
    const struct join *join = &member->joined.join;
    struct strv *printed = &coord->joining.printed_warnings;

    for (size_t i = 0; i < join->warnings.count && join->output; i++) {
        const char *text = join->warnings.items[i];
        char *key = xasprintf("%s %s", join->output, text);

        if (!strv_contains(printed, key)) {
            coordinator_send(
                coord, member,
                &(struct message){MESSAGE_NOTICE,
                                  .notice = {text, .warning = true}});
            if (printed->count < REMEMBERED_WARNINGS)
                strv_push(printed, key);
        }
        free(key);
    }
}

static void send_addresses(struct coordinator *coord,
                           const struct member_record *master,
                           struct strv *addresses)
{
    if (addresses->count > 0)
        coordinator_send(
            coord, master,
            &(struct message){.type = MESSAGE_STORE_ACL,
                              .store_acl = {str_list_of(addresses)}});
    strv_clear(addresses);
}

/*
 * Tells rank 0's launcher where the store's clients are, in bounded messages.
 */
static void send_store_acl(struct coordinator *coord,
                           const struct member_record *master)
{
    struct strv addresses = {0};
    size_t bytes = 0;

    for (EACH_MEMBER(member, &coord->roster)) {
        size_t known = addresses.count;

        member_store_client_addresses(member, &addresses);
        for (; known < addresses.count; known++)
            bytes += strlen(addresses.items[known]) + 1;
        if (bytes >= STORE_ACL_BYTES) {
            send_addresses(coord, master, &addresses);
            bytes = 0;
        }
    }
    send_addresses(coord, master, &addresses);
}

static const char *get_node_list(struct coordinator *coord)
{
    struct strv names = {0};

    if (!coord->node_list) {
        for (EACH_ACTIVE_MEMBER(member, &coord->roster))
            if (member->joined.join.task == 0)
                strv_push(&names, member->joined.join.node);
        coord->node_list = hostlist_fold(&names);
        strv_clear(&names);
    }
    return strlen(coord->node_list) <= NODE_LIST_MAX_BYTES ? coord->node_list
                                                           : NULL;
}

static struct step_totals step_totals_of(const struct coordinator *coord,
                                         const struct attempt_state *attempt)
{
    if (attempt->steps == 0)
        return (struct step_totals){0};
    return (struct step_totals){attempt->steps,
                                MAX(coord->now_ms - attempt->first_step_ms, 0),
                                MAX(coord->now_ms - attempt->last_step_ms, 0)};
}

static struct run_state run_state_for(const struct coordinator *coord,
                                      const struct member_record *member)
{
    bool is_stopping = coord->phase == PHASE_STOPPING;
    const struct attempt_state *described =
        coord->phase < PHASE_STOPPING ? &coord->last : &coord->current;
    struct run_state run = {
        .phase = coord->phase,
        .attempt = coord->attempt,
        .run_instance_id = coord->run_instance_id,
        .membership_id =
            coord->policy.tolerates_node_loss ? coord->membership_id : NULL,
        .restarts = coord->restarts,
        .max_restarts = coord->policy.max_restarts,
        .timeout_ms = coord->timeout_ms,
        .store_port = coord->store_port,
        .control_port = coord->control_port,
        .term = coord->voters.ballot.ballot.term,
        .substitutes = {&coord->roster.substitute,
                        coord->phase == PHASE_RUNNING &&
                            coord->roster.has_substitute},
        .signal = coord->signal,
        .signal_node = coord->signal_node,
        .leaving_signal = coord->current.leaving_signal,
        .force_quit = coord->force_quit_deadline_ms != NEVER,
        .checkpoint_due = coord->checkpoint_due,
        .stopped_workers = coord->current.stopped_workers,
        .standby = !member->active,
        .placement = member->active ? member->placement
                                    : coord->roster.members->placement,
        .print_role = member->print_role,
        .acts_for_run = member->acts_for_run,
        .health_round = coordinator_health_round(coord),
        .stop_is_slow = is_stopping && coord->current.stop_is_slow,
        .waits_for_nodes = coord->wait_for_nodes_deadline_ms != NEVER,
        .hold_ms = coordinator_is_held(coord) ? coord->policy.hold_ms : 0,
        .restarted_by_hand = described->restarts_by_hand,
        .steps = step_totals_of(coord, described),
        .cause = coord->phase < PHASE_STOPPING ? coord->last_cause
                                               : coord->current.cause,
    };

    run.cause.age_ms = 0;
    return run;
}

/* Gives equal causes in a row one number, so that repeats are cheap to find. */
static int number_cause(struct coordinator *coord, const struct cause *cause)
{
    struct message bare = {.type = MESSAGE_RUN_STATE,
                           .run_state.cause = *cause};

    if (!message_equal(&bare, &coord->sent.cause)) {
        message_replace(&coord->sent.cause, &bare);
        coord->sent.cause_number++;
    }
    return coord->sent.cause_number;
}

/*
 * The placement and the cause are most of a run_state's bytes. Without them the
 * message is also equal for all members, and the server encodes it only once.
 */
static void leave_out_repeats(struct coordinator *coord,
                              struct member_record *member,
                              struct run_state *run)
{
    int cause = number_cause(coord, &run->cause);

    run->same_placement = member->active && member->has_placement;
    run->same_cause = member->cause_sent == cause;
    if (run->same_placement)
        run->placement = (struct placement){0};
    if (run->same_cause)
        run->cause = (struct cause){0};
    member->has_placement = member->active;
    member->cause_sent = cause;
}

void send_bad_nodes(struct coordinator *coord, struct member_record *member)
{
    if (!member->joined.join.wants_bad_nodes ||
        member->bad_nodes_sent == coord->bad_nodes.number)
        return;
    member->bad_nodes_sent = coord->bad_nodes.number;
    coordinator_send(coord, member,
                     &(struct message){MESSAGE_BAD_NODES,
                                       .bad_nodes = {coord->bad_nodes.list}});
}

void send_run_state(struct coordinator *coord, struct member_record *member)
{
    if (coord->phase == PHASE_JOINING)
        return;
    send_bad_nodes(coord, member);
    if (coord->phase == PHASE_STARTING && member->active &&
        member->placement.index == 0 &&
        (coord->attempt == 0 || coord->policy.tolerates_node_loss))
        send_store_acl(coord, member);

    struct message message = {.type = MESSAGE_RUN_STATE,
                              .run_state = run_state_for(coord, member)};
    if (coord->phase == PHASE_RUNNING && member->joined.join.wants_node_list)
        message.run_state.node_list = get_node_list(coord);
    leave_out_repeats(coord, member, &message.run_state);
    coordinator_send(coord, member, &message);
}

void send_run_state_to_all(struct coordinator *coord)
{
    printers_choose(coord);
    for (EACH_MEMBER(member, &coord->roster))
        send_run_state(coord, member);
}

/* Tells a member that is leaving that the run is over for it alone. */
void send_removal(struct coordinator *coord, const struct member_record *member)
{
    struct run_state run = run_state_for(coord, member);

    run.phase = PHASE_OVER;
    run.removed = true;
    coordinator_send(
        coord, member,
        &(struct message){.type = MESSAGE_RUN_STATE, .run_state = run});
}
