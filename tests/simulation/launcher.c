/*
 * A simulated launcher. Everything between the member and the network is the
 * product's: member_io, the shared port with its server, the locator, the
 * dialer and the handshake. This file only configures those from the scenario,
 * and connects the member's effects to fake workers.
 */
#include <stdio.h>

#include "launcher/rendezvous/join_request.h"
#include "tests/simulation/network.h"
#include "tests/simulation/world.h"
#include "tests/support/seeded_random.h"

#define RUN_KEY "run"
#define HEALTH_CHECK_MS 3
#define HEALTH_TIMEOUT_MS 15000

/* The product's version of this function would describe the real host. */
void join_request_build(const struct node_context *node,
                        struct message *message)
{
    const struct sim_launcher *launcher = current_process->launcher;
    const struct scenario *scenario = world.scenario;
    struct address_label address = network_address(launcher->node);
    char key[NAME_SIZE];

    /* Under c10d, the order of the keys is not that of the nodes. */
    snprintf(key, sizeof(key), "%08d.%d",
             scenario->numbered ? launcher->node : launcher->node * 37 % 67,
             scenario->numbered ? 0 : launcher->generation);

    struct join join = {
        .id = launcher->id,
        .node = launcher->node_name,
        .node_key = key,
        .role = launcher->role,
        .script = "train.py",
        .addresses = {(const char *[]){address.text}, 1},
        .node_rank = scenario->numbered ? launcher->node : -1,
        .task = launcher->task,
        .tasks = scenario->tasks,
        .workers = launcher->worker_count,
        .min_nodes = scenario->min_nodes,
        .max_nodes = scenario->max_nodes,
        .spares = scenario->spares,
        .max_restarts = scenario->max_restarts,
        .independent_workers = scenario->shards > 0,
        .join_timeout_ms = scenario_join_timeout_ms(scenario),
        .in_slurm_step = scenario_is_slurm_step(scenario),
        .restart_backoff_ms = scenario->restart_backoff_ms,
        .health_timeout_ms = HEALTH_TIMEOUT_MS,
        .wants_bad_nodes = true,
        .hold_ms = scenario->hold_ms,
        .last_call_ms = scenario->last_call_ms,
        .node_timeout_ms = scenario->node_timeout_ms,
        .short_timeout_ms = scenario_silence_limit_ms(scenario),
    };
    message_copy(message, &(struct message){MESSAGE_JOIN, .join = join});
}

static void notice_effect(struct notice notice, void *arg)
{
    world_trace("%s prints: %s", ((struct sim_launcher *)arg)->id, notice.text);
}

static void allow_effect(struct str_list addresses, void *arg)
{
    store_access_allow(((struct sim_launcher *)arg)->store_access, addresses);
}

static struct ports prepare_effect(const struct run_state *state, void *arg)
{
    struct sim_launcher *launcher = arg;
    struct ports ports =
        shared_port_prepare_store(launcher->shared_port, state);

    require(!launcher->workers.running || launcher->may_be_dropped ||
                !world.scenario->survivable,
            "%s empties a store that is in use", launcher->id);
    launcher->store_port = ports.store;
    launcher->store_attempt = state->attempt;
    return ports;
}

static void start_effect(const struct run_state *state, void *arg)
{
    struct sim_launcher *launcher = arg;

    world_trace("%s starts attempt %d", launcher->id, state->attempt);
    launcher->attempt = check_start(launcher, state);
    launcher->placement = state->placement;
    launcher->stood_by = false;
    workers_start(launcher);
}

static void stop_effect(int signal, enum stop_reason reason,
                        const struct cause *cause, void *launcher)
{
    workers_stop(launcher);
}

static void kill_effect(void *launcher)
{
    workers_kill(launcher);
}

static void lease_effect(int64_t left_ms, void *launcher)
{
    workers_lease(launcher, left_ms);
}

static void exit_cb(void *launcher)
{
    launcher_exit(launcher);
}

/* The member is still on the stack, so the launcher exits from the loop. */
static void exit_soon(void *arg)
{
    struct sim_launcher *launcher = arg;

    sim_timer_set(&launcher->exit, world.now_ms, exit_cb, launcher);
}

static void finish_effect(const struct run_state *verdict, void *arg)
{
    struct sim_launcher *launcher = arg;
    struct server *server = shared_port_server(launcher->shared_port);

    world_trace("%s finishes with %d (%s)", launcher->id,
                verdict->cause.exit_code,
                verdict->cause.message ? verdict->cause.message : "");
    require(!launcher->finished, "%s finishes twice", launcher->id);
    require(!launcher->workers.running, "%s leaves its workers running",
            launcher->id);
    launcher->finished = true;
    launcher->finished_ms = world.now_ms;
    message_copy(
        &launcher->verdict,
        &(struct message){.type = MESSAGE_RUN_STATE, .run_state = *verdict});
    workers_clear(launcher);
    member_io_close(launcher->io);
    if (server)
        server_when_all_have_verdict(server, exit_soon, launcher);
    else
        exit_soon(launcher);
}

/* Every node is healthy, but each restart and verdict waits for these results.
 */
static void health_checked_cb(void *arg)
{
    struct sim_launcher *launcher = arg;

    if (launcher->io && !launcher->finished)
        member_io_health_checked(
            launcher->io,
            &(struct node_health){true, .round = launcher->health_round});
}

static void received_cb(const struct message *message, void *arg)
{
    struct sim_launcher *launcher = arg;

    shards_receive(launcher, message);
    if (!message)
        return;
    if (message->type == MESSAGE_STALL)
        stragglers_receive(launcher, &message->stall);
    world.redirects += message->type == MESSAGE_REDIRECT;
    if (message->type == MESSAGE_RUN_STATE) {
        run_state_update(&launcher->last_received, *message);
        check_run_state(launcher, &launcher->last_received);
    }
    if (message->type == MESSAGE_RUN_STATE &&
        message->run_state.health_round > launcher->health_round) {
        launcher->health_round = message->run_state.health_round;
        launcher->health_check.owner = &launcher->process;
        sim_timer_set(&launcher->health_check, world.now_ms + HEALTH_CHECK_MS,
                      health_checked_cb, launcher);
    }
}

/* Outside a Slurm step, the run has --no-auth. */
static void configure(struct sim_launcher *launcher)
{
    const struct scenario *scenario = world.scenario;
    int endpoint_node = scenario->daemon
                            ? DAEMON_NODE
                            : scenario->first_coordinator / scenario->tasks;

    launcher->process_info.hostname = launcher->node_name;
    launcher->plan = (struct plan){
        .process = &launcher->process_info,
        .settings[OPT_JOIN_TIMEOUT].number = scenario_join_timeout_ms(scenario),
        .all_nodes = scenario->max_nodes + scenario->spares,
        .tasks = scenario->tasks,
        .task = launcher->task,
        .workers = launcher->worker_count,
        .rdzv_mode = scenario_is_slurm_step(scenario) ? RDZV_MODE_SLURM
                     : scenario->numbered             ? RDZV_MODE_STATIC
                                                      : RDZV_MODE_C10D,
        .hosting = !launcher->owns_endpoint           ? HOST_NEVER
                   : scenario_is_slurm_step(scenario) ? HOST_ALWAYS
                                                      : HOST_IF_FREE,
        .ports = {ENDPOINT_PORT},
        .port_count = 1,
    };
    strv_push(&launcher->plan.hosts, network_address(endpoint_node).text);
    /*
     * The simulation has no resolver, by which a host could know its address.
     */
    if (scenario->is_static && launcher->owns_endpoint)
        launcher->process_info.hostname = launcher->plan.hosts.items[0];
    launcher->context = (struct node_context){
        .plan = &launcher->plan,
        .name = launcher->node_name,
        .auth.policy = {.method = AUTH_NONE,
                        .only_run = RUN_KEY,
                        .node = launcher->node_name},
        .auth.client = {.run = RUN_KEY, .accepts_any_method = true},
        .serves_store = !scenario->no_store,
    };
}

void launcher_start(void *arg)
{
    struct sim_launcher *launcher = arg;
    struct event_base *base = process_base(&launcher->process);

    configure(launcher);
    if (world.scenario->shard_dir)
        launcher->shards.finished = world.finished_shards;
    launcher->store_access = store_access_create(base, NULL, NULL);
    launcher->shared_port = shared_port_create(
        base, &launcher->context, launcher->store_access, NULL, NULL);
    launcher->io =
        member_io_create(base, &launcher->context, launcher->shared_port,
                         (struct member_effects){.notice = notice_effect,
                                                 .allow = allow_effect,
                                                 .prepare = prepare_effect,
                                                 .start = start_effect,
                                                 .stop = stop_effect,
                                                 .kill = kill_effect,
                                                 .finish = finish_effect,
                                                 .lease = lease_effect,
                                                 .arg = launcher},
                         (struct member_io_handlers){received_cb, launcher});
}

bool launcher_has_server(const struct sim_launcher *launcher)
{
    return launcher->io && shared_port_server(launcher->shared_port) &&
           (launcher->joined_own || !launcher->coordinator_fd);
}

/* The destructors close sockets and send nothing, as the kernel would. */
void launcher_exit(struct sim_launcher *launcher)
{
    current_process = &launcher->process;
    launcher->process.frozen_until_ms = 0;
    sim_timer_cancel(&launcher->start);
    sim_timer_cancel(&launcher->exit);
    sim_timer_cancel(&launcher->health_check);
    if (!launcher->io)
        return;
    workers_clear(launcher);
    member_io_destroy(launcher->io);
    shared_port_destroy(launcher->shared_port);
    store_access_destroy(launcher->store_access);
    strv_clear(&launcher->plan.hosts);
    launcher->io = NULL;
    launcher->exited_ms = world.now_ms;
}
