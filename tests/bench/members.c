/*
 * members ADDRESS PORT MAX_NODES MIN_NODES FIRST: the nodes from FIRST on of a
 * c10d run whose id is "load". Each is the launcher's own state machine on a
 * socket of its own, with workers that start and stop at once. A wrong rank
 * ends the program.
 *
 * Each letter on its input is a step. The answer is a line with the
 * milliseconds until the last member had its ranks, if the step hands out any,
 * and until the step was done:
 *
 *   g  all but the last member join
 *   j  the last joins, and all are told to start their workers
 *   r  a worker fails, and all are told to start again
 *   b  all are back with a daemon that has been restarted
 *   x  the later half exit, and the others are told to start again
 *   s  the same, but that half falls silent
 *   f  the workers exit 0, and all are told of the success
 */
#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "src/auth/handshake_io.h"
#include "src/auth/token.h"
#include "src/member/member.h"
#include "src/util/clock.h"
#include "src/util/parse.h"
#include "src/util/random.h"
#include "src/util/strv.h"
#include "src/util/xalloc.h"
#include "src/wire/state_cache.h"
#include "tests/bench/load.h"

#define REDIAL_MS 200
#define SENDS_PER_TURN 16
#define LISTEN_PORT 29500

struct load_node {
    int number;
    struct member *member;
    struct channel *channel;
    struct event *due, *redial, *stop_timer;
    int attempt; /* the last that it has started, or -1 */
    int disconnects;
    int64_t asked_round, checked_round; /* of the health checks */
    bool has_workers;
    bool is_lost;
    bool has_heartbeat_reply;
    bool saw_running; /* on this connection */
};

struct delayed_message {
    struct load_node *sender;
    int disconnects; /* the sender's, when this was written */
    char *text;
    struct delayed_message *prev, *next;
};

static struct load load;
static struct event_base *base;
static struct auth_client client = {.run = "load"};
static struct load_node *nodes;
static int first, min_nodes, created, survivors;

/*
 * Real members have a core each. Ours share one, so they share the work of
 * parsing and encoding equal states, or we would measure them and not the run.
 */
static struct state_cache received_states, sent_states;

static struct delayed_message *outbox;
static struct event *outbox_timer;

static char step;
static int awaited; /* nodes that have yet to do the step */
static int64_t step_from_ms, placed_ms;

static void count_for(char what)
{
    if (step != what || --awaited > 0)
        return;
    printf("%lld %lld\n", (long long)(placed_ms - step_from_ms),
           (long long)(clock_now_ms() - step_from_ms));
    step = 0;
}

static void rearm_timer(struct load_node *node)
{
    timer_start_at(node->due,
                   node->is_lost ? NEVER : member_deadline(node->member));
}

static void disconnect(void *arg)
{
    struct load_node *node = arg;

    channel_destroy(node->channel);
    node->channel = NULL;
    node->disconnects++;
    node->saw_running = false;
    if (!node->is_lost &&
        member_wants_candidate(node->member, CURRENT_COORDINATOR))
        timer_start(node->redial, REDIAL_MS);
}

static void closed_cb(void *arg)
{
    struct load_node *node = arg;

    member_disconnected(node->member, clock_now_ms());
    disconnect(node);
    rearm_timer(node);
}

static void check_health(struct load_node *node)
{
    if (node->has_workers || node->asked_round <= node->checked_round)
        return;
    node->checked_round = node->asked_round;
    member_health_checked(
        node->member,
        &(struct node_health){.has_result = true, .round = node->checked_round},
        clock_now_ms());
}

static void create_node(void);

static void received_cb(const struct message *message, void *arg)
{
    struct load_node *node = arg;

    if (node->is_lost)
        return;
    member_receive(node->member, message, clock_now_ms());
    if (message->type == MESSAGE_RUN_STATE) {
        node->asked_round = message->run_state.health_round;
        check_health(node);
    }
    rearm_timer(node);
    if (message->type == MESSAGE_HEARTBEAT && !node->has_heartbeat_reply) {
        node->has_heartbeat_reply = true;
        if (created < load.count - 1)
            create_node();
        count_for('g');
    }
    if (message->type == MESSAGE_RUN_STATE &&
        message->run_state.phase == PHASE_STARTING)
        placed_ms = clock_now_ms();
    if (message->type == MESSAGE_RUN_STATE && !node->saw_running &&
        message->run_state.phase == PHASE_RUNNING) {
        node->saw_running = true;
        count_for('b');
    }
}

static void handshake_done_cb(const struct auth_result *result, void *arg)
{
    struct load_node *node = arg;

    if (result->step == HANDSHAKE_BROKEN) {
        disconnect(node);
        return;
    }
    if (result->step != HANDSHAKE_DONE)
        load_fail("node %d is refused: %s", node->number, result->reason.text);
    channel_admit(node->channel,
                  (struct channel_handlers){received_cb, closed_cb, node});
    channel_use_cache(node->channel, &received_states);
    member_connected(
        node->member,
        &(struct coordinator_contact){
            .node = result->node,
            .dialed_address = address_label(&load.server).text,
            .listen_port = LISTEN_PORT + node->number % LISTEN_PORT,
            .daemon = result->daemon},
        clock_now_ms());
    rearm_timer(node);
}

static void dial_cb(evutil_socket_t unused, short events, void *arg)
{
    struct load_node *node = arg;
    int fd = load_connect(&load, node->number);

    if (fd < 0) {
        timer_start(node->redial, REDIAL_MS);
        return;
    }
    channel_send_greeting(fd);
    node->channel = channel_create(base, fd, (struct channel_handlers){0});
    handshake_io_connect(base, node->channel, &client, handshake_done_cb, node);
}

static void due_cb(evutil_socket_t fd, short events, void *arg)
{
    struct load_node *node = arg;

    member_tick(node->member, clock_now_ms());
    rearm_timer(node);
}

static void stopped_cb(evutil_socket_t fd, short events, void *arg)
{
    struct load_node *node = arg;

    member_workers_exited(node->member, clock_now_ms());
    member_workers_stopped(node->member, RANKS_PER_NODE, true, clock_now_ms());
    node->has_workers = false;
    check_health(node);
    rearm_timer(node);
}

/* Real nodes do not wait for each other's answers, so reading comes first. */
static void outbox_cb(evutil_socket_t fd, short events, void *arg)
{
    for (int i = 0; outbox && i < SENDS_PER_TURN; i++) {
        struct delayed_message *queued = outbox;

        if (queued->disconnects == queued->sender->disconnects)
            channel_send_encoded(queued->sender->channel, queued->text);
        DL_DELETE(outbox, queued);
        free(queued->text);
        free(queued);
    }
    if (outbox)
        timer_start(outbox_timer, 0);
}

static char *encode(const struct message *message)
{
    struct message decoded;

    for (int i = 0; i < STATE_CACHE_SIZE; i++) {
        const struct cached_state *entry = &sent_states.entries[i];

        if (message_equal(message, &entry->message))
            return xstrndup(entry->text, entry->length);
    }

    char *text = message_encode(message);
    if (message->type == MESSAGE_MEMBER_STATE &&
        state_cache_decode(&sent_states, &decoded, text, strlen(text)))
        message_clear(&decoded);
    return text;
}

static void send_effect(const struct message *message, void *node)
{
    struct delayed_message *queued = xcalloc(1, sizeof(*queued));

    queued->sender = node;
    queued->disconnects = queued->sender->disconnects;
    queued->text = encode(message);
    if (!outbox)
        timer_start(outbox_timer, 0);
    DL_APPEND(outbox, queued);
}

static void redial_effect(void *arg)
{
    load_fail("node %d has no answer to its heartbeats",
              ((struct load_node *)arg)->number);
}

static void start_effect(const struct run_state *state, void *arg)
{
    const struct placement *own = &state->placement;
    struct load_node *node = arg;

    if (own->first_rank != node->number * RANKS_PER_NODE ||
        own->world_size != survivors * RANKS_PER_NODE ||
        state->attempt != ++node->attempt)
        load_fail("node %d has rank %d of %d in attempt %d", node->number,
                  own->first_rank, own->world_size, state->attempt);
    node->has_workers = true;
    count_for(state->attempt == 0 ? 'j' : 'r');
}

static void stop_effect(int signal, enum stop_reason reason,
                        const struct cause *cause, void *arg)
{
    struct load_node *node = arg;

    if (step != 'r')
        load_fail("node %d is stopped: %s", node->number,
                  cause->message ? cause->message : "no cause");
    event_active(node->stop_timer, EV_TIMEOUT, 0);
}

static void finish_effect(const struct run_state *verdict, void *node)
{
    if (verdict->cause.kind != CAUSE_NONE)
        load_fail("the run has failed: %s", cause_headline(&verdict->cause));
    count_for('f');
}

static struct ports prepare_effect(const struct run_state *state, void *node)
{
    return (struct ports){LISTEN_PORT, LISTEN_PORT};
}

/* clang-format off */
static void ignore(void *node) {}
static void ignore_notice(struct notice notice, void *node) {}
static void ignore_addresses(struct str_list addresses, void *node) {}
static bool may_start(int attempt, void *node) { return true; }
static void ignore_lease(int64_t left_ms, void *node) {}
/* clang-format on */

static void create_node(void)
{
    struct load_node *node = &nodes[created];
    struct strv texts = {0};
    char id[NONCE_SIZE];

    random_hex(id, sizeof(id));
    *node = (struct load_node){.number = created++, .attempt = -1};

    const char *address =
        strv_push(&texts, load_node_address(&load, node->number).text);
    /* The key has a real one's size, and sorts after any host name. */
    struct join join = {
        .id = id,
        .node = strv_pushf(&texts, "gpu%06d", node->number),
        .node_key = strv_pushf(&texts, "~%019d %s", node->number, id),
        .addresses = {&address, 1},
        .role = "default",
        .script = "train.py",
        .run_id = client.run,
        .node_rank = -1,
        .tasks = 1,
        .workers = RANKS_PER_NODE,
        .min_nodes = min_nodes,
        .max_nodes = load.count,
        .max_restarts = 100,
        .join_timeout_ms = 600000,
        .health_timeout_ms = 15000,
        .last_call_ms = 30000,
        .node_timeout_ms = 300000,
        .short_timeout_ms = min_nodes < load.count ? 30000 : 300000,
    };
    node->member =
        member_create(&join,
                      (struct member_transport){.send = send_effect,
                                                .redial = redial_effect,
                                                .make_current = ignore,
                                                .cancel_dials = ignore,
                                                .may_start = may_start,
                                                .arg = node},
                      (struct member_effects){.notice = ignore_notice,
                                              .allow = ignore_addresses,
                                              .prepare = prepare_effect,
                                              .start = start_effect,
                                              .stop = stop_effect,
                                              .kill = ignore,
                                              .finish = finish_effect,
                                              .lease = ignore_lease,
                                              .arg = node},
                      clock_now_ms());
    strv_clear(&texts);
    node->due = xcheck(evtimer_new(base, due_cb, node));
    node->redial = xcheck(evtimer_new(base, dial_cb, node));
    node->stop_timer = xcheck(evtimer_new(base, stopped_cb, node));
    event_active(node->redial, EV_TIMEOUT, 0);
}

/* The worker is on another node each time, or that node would be excluded. */
static void fail_a_worker(void)
{
    int attempt = nodes[first].attempt;
    struct load_node *node = &nodes[first + attempt % (load.count - first)];
    struct cause cause = {.kind = CAUSE_EXIT,
                          .blame = BLAME_ROOT_CAUSE,
                          .exit_code = 1,
                          .rank = node->number * RANKS_PER_NODE,
                          .node = "gpu000001",
                          .message = "ValueError: batch is empty",
                          .file = "train.py",
                          .line = 88};

    member_worker_failed(node->member, &cause, clock_now_ms());
    rearm_timer(node);
}

/* From here on, the step is a restart like any other. */
static void lose_half(void)
{
    survivors = load.count / 2;
    for (int i = survivors; i < load.count; i++) {
        nodes[i].is_lost = true;
        rearm_timer(&nodes[i]);
        if (step == 'x')
            disconnect(&nodes[i]);
    }
    step = 'r';
    awaited = survivors - first;
}

static void step_cb(evutil_socket_t fd, short events, void *arg)
{
    if (read(fd, &step, 1) != 1)
        exit(EXIT_SUCCESS);
    step_from_ms = placed_ms = clock_now_ms();
    awaited = survivors - first - (step == 'g');
    if (step == 'g')
        while (created < MIN(load.count - 1, first + CALLS_AT_ONCE))
            create_node();
    else if (step == 'j' && created == load.count - 1)
        create_node();
    else if (step == 'r' && created == load.count)
        fail_a_worker();
    else if ((step == 'x' || step == 's') && created == load.count)
        lose_half();
    else if (step == 'f' && created == load.count)
        for (int i = first; i < survivors; i++)
            member_workers_exited(nodes[i].member, step_from_ms);
    else if (step != 'b')
        load_fail("'%c' is no step that can come now", step);
}

int main(int argc, char **argv)
{
    if (argc != 6)
        load_fail("usage: members ADDRESS PORT MAX_NODES MIN_NODES FIRST");
    load = load_from_arguments(argv);
    if (!parse_int(argv[4], 1, load.count, &min_nodes) ||
        !parse_int(argv[5], 0, load.count - 2, &first))
        load_fail("MIN_NODES or FIRST is out of range");
    client.token = getenv(TOKEN_VARIABLE);
    base = xcheck(event_base_new());
    nodes = xcalloc(load.count, sizeof(*nodes));
    created = first;
    survivors = load.count;
    outbox_timer = xcheck(evtimer_new(base, outbox_cb, NULL));
    event_add(xcheck(event_new(base, STDIN_FILENO, EV_READ | EV_PERSIST,
                               step_cb, NULL)),
              NULL);
    return event_base_dispatch(base);
}
