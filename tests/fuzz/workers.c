/*
 * Fuzzes what workers send to their launcher. Each worker is two of the peers.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "src/client/call.h"
#include "src/util/str.h"
#include "tests/fuzz/node.h"
#include "tests/fuzz/script.h"

static const char *variable_of(int peer, const char *name)
{
    const char *value =
        env_get(node_worker(peer % NODE_WORKERS)->env.items, name);

    REQUIRE(value);
    return value;
}

static void play(const char *flag, const char *input, size_t size,
                 struct script_handlers cast)
{
    node_start(flag);
    script_play(input, size, &cast);
    node_stop();
}

static int call_worker_api(int peer)
{
    static char entry[128];
    struct call_connection line;

    /* setenv would keep every name for good. */
    snprintf(entry, sizeof(entry), CALL_VARIABLE "=%s",
             variable_of(peer, CALL_VARIABLE));
    putenv(entry);
    REQUIRE(call_connect(&line) == 0);
    return line.fd;
}

/* The rest of the line is the call's kind, its number, a blank and the body. */
static void frame_call(FILE *out, int peer, const char *rest, size_t size)
{
    struct call_header header = {.worker = peer % NODE_WORKERS};
    char *body;

    header.kind = (uint32_t)strtoul(rest, &body, 10);
    header.number = strtoll(body, &body, 10);
    body += *body == ' ';
    header.length = rest + size - body;
    fwrite(&header, sizeof(header), 1, out);
    fwrite(body, 1, header.length, out);
}

void fuzz_calls(const char *input, size_t size)
{
    play(str_skip_prefix(input, "shards") ? "--shards=4" : "--hang-timeout=10m",
         input, size,
         (struct script_handlers){
             .connect = call_worker_api, .frame = frame_call, .act = node_act});
}

static int use_pmi_descriptor(int peer)
{
    return dup(node_worker(peer % NODE_WORKERS)->descriptor);
}

static void frame_line(FILE *out, int peer, const char *rest, size_t size)
{
    fwrite(rest, 1, size, out);
    fputc('\n', out);
}

void fuzz_pmi(const char *input, size_t size)
{
    play("--pmi", input, size,
         (struct script_handlers){.connect = use_pmi_descriptor,
                                  .frame = frame_line,
                                  .act = node_act});
}

static int call_tracker(int peer)
{
    long port = strtol(variable_of(peer, "DMLC_TRACKER_PORT"), NULL, 10);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    /* Closed connections must not linger and use up the ports. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
               sizeof(struct linger));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    REQUIRE(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
    return fd;
}

static void frame_json(FILE *out, int peer, const char *rest, size_t size)
{
    fwrite(&(uint32_t){size}, sizeof(uint32_t), 1, out);
    fwrite(rest, 1, size, out);
}

void fuzz_tracker(const char *input, size_t size)
{
    play("--xgboost", input, size,
         (struct script_handlers){
             .connect = call_tracker, .frame = frame_json, .act = node_act});
}
