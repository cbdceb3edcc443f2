/* A rendezvousd: the real server on a port of its own node. */
#include "src/control/server.h"
#include "src/net/listener.h"
#include "tests/simulation/world.h"

static void greeted_cb(int fd, const unsigned char *greeting, void *arg)
{
    server_adopt(world.daemon.server, fd);
}

static void start_cb(void *arg)
{
    struct sim_daemon *daemon = arg;
    struct event_base *base = process_base(&daemon->process);

    daemon->server = server_create(
        base, &(struct auth_policy){.method = AUTH_NONE, .node = "daemon"},
        NULL);
    daemon->listener =
        listener_open(base, LISTEN_ON_ALL, ENDPOINT_PORT,
                      &(struct listener_handlers){.greeted = greeted_cb});
}

void daemon_start_at(int64_t at_ms)
{
    struct sim_daemon *daemon = &world.daemon;

    daemon->start.owner = &daemon->process;
    sim_timer_set(&daemon->start, at_ms, start_cb, daemon);
}

void daemon_kill(void)
{
    struct sim_daemon *daemon = &world.daemon;

    current_process = &daemon->process;
    listener_close(daemon->listener);
    server_destroy(daemon->server);
    daemon->listener = NULL;
    daemon->server = NULL;
}
