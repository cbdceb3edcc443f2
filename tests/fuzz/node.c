#include "tests/fuzz/node.h"

#include <fcntl.h>
#include <unistd.h>

#include "launcher/services/services.h"
#include "launcher/services/shards/job.h"
#include "src/control/server.h"
#include "src/member/member.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/channel.h"
#include "tests/fuzz/fake_system.h"
#include "tests/fuzz/script.h"

#define DAY_MS (24 * 3600000L)

static struct fuzz_node {
    struct event_base *base;
    char *argv[5];
    struct process_info process;
    struct plan plan;
    struct node_context node;
    struct server *server;
    struct channel *channel;
    struct services *services;
    struct message running; /* the run_state that started the attempt */
    struct spawn workers[NODE_WORKERS];
    bool exited[NODE_WORKERS];
    int output;
} node;

static void send_cb(const struct message *message, void *unused)
{
    if (node.channel)
        channel_send(node.channel, message);
}

static void fail_cb(const struct cause *cause, void *unused)
{
    free(cause_headline(cause));
}

static void ready_cb(void *unused)
{
}

static void received_cb(const struct message *message, void *unused)
{
    if (node.services) {
        services_receive(node.services, message);
    } else if (message->type == MESSAGE_RUN_STATE) {
        run_state_update(&node.running, *message);
    }
}

static void closed_cb(void *unused)
{
    channel_destroy(node.channel);
    node.channel = NULL;
}

static void send_member_state(int attempt)
{
    send_cb(
        &(struct message){.type = MESSAGE_MEMBER_STATE,
                          .member_state = {.attempt = attempt,
                                           .store_port = 1,
                                           .workers_exited = attempt < 0,
                                           .all_processes_gone = attempt < 0}},
        NULL);
    fake_system_pass_time(0);
}

static void join_coordinator(void)
{
    struct join join = {.id = "a",
                        .node = "n0",
                        .node_key = "0",
                        .role = "r",
                        .script = "s",
                        .tasks = 1,
                        .workers = NODE_WORKERS,
                        .min_nodes = 1,
                        .max_nodes = 1,
                        .runs_coordinator = true,
                        .join_timeout_ms = DAY_MS,
                        .node_timeout_ms = DAY_MS,
                        .short_timeout_ms = DAY_MS,
                        .independent_workers =
                            plan_has_independent_workers(&node.plan)};
    int other, fd = script_socket_pair(&other);

    node.server = server_create(
        node.base, &(struct auth_policy){.only_run = "r", .node = "n0"}, NULL);
    server_adopt_own(node.server, other);
    node.channel = channel_create(node.base, fd, (struct channel_handlers){0});
    channel_admit(node.channel,
                  (struct channel_handlers){.received = received_cb,
                                            .closed = closed_cb});
    send_cb(&(struct message){.type = MESSAGE_JOIN, .join = join}, NULL);
    send_member_state(-1);
    REQUIRE(node.running.run_state.phase == PHASE_RUNNING);
    send_member_state(0);
}

static void stepped_cb(int64_t steps, void *unused)
{
    REQUIRE(steps >= 0);
}

void node_start(const char *flag)
{
    struct error error;

    node = (struct fuzz_node){
        .base = fake_system_open_loop(),
        .argv = {"rankrun", "--nproc-per-node=2", (char *)flag, "train.py"},
        .process = {.argv = node.argv,
                    .hostname = "n0",
                    .fresh_id = "0123abcd"},
        .node = {.plan = &node.plan, .name = "n0", .program = "python"},
        .output = open("/dev/null", O_WRONLY | O_CLOEXEC),
    };
    REQUIRE(plan_resolve(&node.plan, &node.process, &error) == 0);
    REQUIRE(services_check(&node.plan, &error) == 0);
    join_coordinator();
    node.services =
        services_create(node.base, &node.node, &node.running.run_state,
                        (struct service_links){.send = send_cb,
                                               .fail = fail_cb,
                                               .ready = ready_cb,
                                               .stepped = stepped_cb});
    for (int i = 0; i < NODE_WORKERS; i++) {
        node.workers[i].streams[STREAM_STDOUT] = node.output;
        services_amend_worker(node.services, i, &node.workers[i]);
        /* This stands for the keeper's copy. */
        if (node.workers[i].descriptor)
            node.workers[i].descriptor = dup(node.workers[i].descriptor);
    }
    services_workers_started(node.services);
    for (int i = 0; i < NODE_WORKERS; i++)
        services_worker_started(node.services, i, getpid());
}

const struct spawn *node_worker(int worker)
{
    return &node.workers[worker];
}

void node_act(int peer, char verb, const char *rest, size_t size)
{
    int worker = peer % NODE_WORKERS;
    struct message message;

    if (verb == 'x' && !node.exited[worker]) {
        node.exited[worker] = true;
        services_worker_exited(node.services, worker,
                               (int)(strtol(rest, NULL, 10) & 0xffff));
    } else if (verb == '<' && message_decode(&message, rest, size)) {
        services_receive(node.services, &message);
        message_clear(&message);
    } else if (verb == 'r') {
        services_disconnected(node.services);
        services_receive(node.services, &node.running);
    }
}

/* A real launcher keeps the job until it exits. */
static void forget_shards(struct shard_job *job)
{
    if (!job)
        return;
    free(job->finished);
    *job = (struct shard_job){0};
}

void node_stop(void)
{
    services_destroy(node.services);
    channel_destroy(node.channel);
    server_destroy(node.server);
    for (int i = 0; i < NODE_WORKERS; i++) {
        if (node.workers[i].descriptor)
            close(node.workers[i].descriptor);
        spawn_clear(&node.workers[i]);
    }
    forget_shards(shard_job_get());
    message_clear(&node.running);
    plan_clear(&node.plan);
    close(node.output);
    fake_system_close_loop();
}
