/* A member calls its coordinator, which the script's peer plays. */
#include <event2/event.h>
#include <signal.h>

#include "src/auth/handshake_io.h"
#include "src/member/member.h"
#include "src/util/clock.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "tests/fuzz/fake_system.h"
#include "tests/fuzz/script.h"

static struct event_base *base;
static struct event *due;
static struct member *member;
static struct channel *channel;
static struct handshake_io *handshake_io;
static bool has_workers;

static void drop_channel(void *unused)
{
    handshake_io_cancel(handshake_io);
    handshake_io = NULL;
    channel_destroy(channel);
    channel = NULL;
}

static void send_effect(const struct message *message, void *unused)
{
    if (channel && !handshake_io)
        channel_send(channel, message);
}

static void describe(const struct cause *cause)
{
    if (cause->kind != CAUSE_NONE)
        free(cause_headline(cause));
}

static void no_effect(void *unused)
{
}

static void notice_effect(struct notice notice, void *unused)
{
    free(str_printable(notice.text));
}

static bool may_start_cb(int attempt, void *arg)
{
    return true;
}

static void allow_effect(struct str_list addresses, void *unused)
{
    for (size_t i = 0; i < addresses.count; i++)
        free(str_printable(addresses.items[i]));
}

static struct ports prepare_effect(const struct run_state *state, void *unused)
{
    return (struct ports){1, 2};
}

static void start_effect(const struct run_state *state, void *unused)
{
    REQUIRE(!has_workers);
    has_workers = true;
}

static void stop_effect(int signal, enum stop_reason reason,
                        const struct cause *cause, void *unused)
{
    describe(cause);
}

static void finish_effect(const struct run_state *verdict, void *unused)
{
    describe(&verdict->cause);
}

static void lease_effect(int64_t left_ms, void *unused)
{
}

static void rearm_timer(void)
{
    for (int candidate = CURRENT_COORDINATOR + 1;
         candidate <= MAX_FAILOVER_CANDIDATES; candidate++)
        if (member_is_placed(member) &&
            member_wants_candidate(member, candidate))
            REQUIRE(member_candidate(member, candidate).address);
    timer_start_at(due, member_deadline(member));
}

static void due_cb(evutil_socket_t fd, short events, void *unused)
{
    member_tick(member, clock_now_ms());
    rearm_timer();
}

static void received_cb(const struct message *message, void *unused)
{
    member_receive(member, message, clock_now_ms());
    rearm_timer();
}

static void closed_cb(void *unused)
{
    drop_channel(NULL);
    member_disconnected(member, clock_now_ms());
    rearm_timer();
}

static void handshake_done_cb(const struct auth_result *result, void *unused)
{
    handshake_io = NULL;
    if (result->step != HANDSHAKE_DONE) {
        drop_channel(NULL);
        return;
    }
    channel_admit(channel,
                  (struct channel_handlers){received_cb, closed_cb, NULL});
    member_connected(member,
                     &(struct coordinator_contact){.node = result->node,
                                                   .daemon = result->daemon},
                     clock_now_ms());
    rearm_timer();
}

static int accept_member(int peer)
{
    int other;

    if (channel)
        return -1;

    int fd = script_socket_pair(&other);
    channel = channel_create(base, other, (struct channel_handlers){0});
    handshake_io =
        handshake_io_connect(base, channel, &(struct auth_client){.run = "r"},
                             handshake_done_cb, NULL);
    return fd;
}

/* "0x": its workers exit. "0!": it gets SIGINT. */
static void act(int peer, char verb, const char *rest, size_t size)
{
    if (verb == 'x' && has_workers) {
        has_workers = false;
        member_workers_exited(member, clock_now_ms());
        member_workers_stopped(member, 0, true, clock_now_ms());
    } else if (verb == '!') {
        member_signalled(member, SIGINT, clock_now_ms());
    }
    rearm_timer();
}

void fuzz_member(const char *input, size_t size)
{
    struct join join = {.id = "a",
                        .node = "n1",
                        .node_key = "n1",
                        .role = "r",
                        .script = "s",
                        .node_rank = -1,
                        .tasks = 1,
                        .workers = 2,
                        .min_nodes =
                            str_skip_prefix(input, "member elastic") ? 1 : 2,
                        .max_nodes = 2,
                        .join_timeout_ms = 60000,
                        .node_timeout_ms = 30000,
                        .short_timeout_ms = 30000};

    base = fake_system_open_loop();
    due = xcheck(evtimer_new(base, due_cb, NULL));
    has_workers = false;
    member = member_create(&join,
                           (struct member_transport){.send = send_effect,
                                                     .redial = drop_channel,
                                                     .make_current = no_effect,
                                                     .cancel_dials = no_effect,
                                                     .may_start = may_start_cb},
                           (struct member_effects){.notice = notice_effect,
                                                   .allow = allow_effect,
                                                   .prepare = prepare_effect,
                                                   .start = start_effect,
                                                   .stop = stop_effect,
                                                   .kill = no_effect,
                                                   .finish = finish_effect,
                                                   .lease = lease_effect},
                           clock_now_ms());
    script_play(
        input, size,
        &(struct script_handlers){accept_member, script_frame_message, act});
    drop_channel(NULL);
    member_destroy(member);
    event_free(due);
    fake_system_close_loop();
}
