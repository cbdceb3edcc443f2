/*
 * The peers call a coordinator, which the first line chooses: "daemon", "token"
 * for a daemon that has one, or else a launcher's, whose own member is peer 0.
 */
#include "src/control/server.h"
#include "src/util/str.h"
#include "tests/fuzz/fake_system.h"
#include "tests/fuzz/script.h"

static struct server *server;
static bool is_daemon;

static int call_server(int peer)
{
    int other, fd = script_socket_pair(&other);

    if (peer == 0 && !is_daemon)
        server_adopt_own(server, other);
    else
        server_adopt(server, other);
    return fd;
}

static void encode_cb(const char *key, const struct message *message, void *arg)
{
    free(message_encode(message));
}

/* "0?" asks what /metrics asks. */
static void act(int peer, char verb, const char *rest, size_t size)
{
    if (verb != '?')
        return;
    server_send_all_status(server, encode_cb, NULL);
    REQUIRE(server_counters(server).members <= SCRIPT_PEERS);
}

void fuzz_control(const char *input, size_t size)
{
    static const struct server_limits limits = {2, 2, 16384, 3};
    bool has_token = str_skip_prefix(input, "token");

    if (str_skip_prefix(input, "member")) {
        fuzz_member(input, size);
        return;
    }
    is_daemon = has_token || str_skip_prefix(input, "daemon");
    server = server_create(
        fake_system_open_loop(),
        &(struct auth_policy){.method = has_token ? AUTH_TOKEN
                                        : str_skip_prefix(input, "step")
                                            ? AUTH_STEP
                                            : AUTH_NONE,
                              .step = {"4711.0", "secret", .tasks = 3},
                              .token = has_token ? "secret" : NULL,
                              .only_run = is_daemon ? NULL : "r",
                              .node = "n0"},
        is_daemon ? &limits : NULL);
    script_play(
        input, size,
        &(struct script_handlers){call_server, script_frame_message, act});

    struct server_counters counters = server_counters(server);
    REQUIRE(counters.connections == 0 && counters.members == 0);
    /* No input knows the token. */
    for (int phase = 0; has_token && phase <= PHASE_OVER; phase++)
        REQUIRE(counters.runs[phase] == 0);
    server_destroy(server);
    fake_system_close_loop();
}
