/* rendezvousd: the coordinator as a daemon, for any number of runs. */
#include <event2/event.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "net/door.h"
#include "net/endpoint.h"
#include "net/lookup.h"
#include "rendezvous/server.h"
#include "util/exit_codes.h"
#include "util/log.h"
#include "util/xalloc.h"

#define DEFAULT_PORT 29400

static const char help[] =
    "usage: rendezvousd [--listen ADDR:PORT] [--token-file FILE] [--verbose]\n"
    "\n"
    "Coordinates rankrun's runs, in the foreground. See rendezvousd(8).\n"
    "\n"
    "  --listen ADDR:PORT  where to listen (default: every address, port "
    "29400)\n"
    "  --token-file FILE   admit only nodes that hold this secret\n"
    "                      (or set " TOKEN_VARIABLE ")\n"
    "  --verbose           log each node that joins or is refused\n"
    "  --version           print the version\n"
    "  --help              print this help\n";

struct arguments {
    struct endpoint listen;
    const char *token_file;
};

/* Returns an exit status, or -1 to go on. */
static int parse_arguments(int argc, char **argv, struct arguments *arguments)
{
    static const struct option flags[] = {
        {"listen", required_argument, NULL, 'l'},
        {"token-file", required_argument, NULL, 't'},
        {"verbose", no_argument, NULL, 'v'},
        {"version", no_argument, NULL, 'V'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };

    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'l':
            if (endpoint_parse(optarg, &arguments->listen))
                break;
            log_error("bad value '%s' for --listen: expected ADDR:PORT, "
                      "[IPV6]:PORT or :PORT",
                      optarg);
            return EXIT_USAGE;
        case 't':
            arguments->token_file = optarg;
            break;
        case 'v':
            log_setup("rendezvousd", LOG_VERBOSE);
            break;
        case 'V':
            puts("rendezvousd " PACKAGE_VERSION);
            return EXIT_SUCCESS;
        case 'h':
            fputs(help, stdout);
            return EXIT_SUCCESS;
        default:
            return EXIT_USAGE;
        }
    }
    if (optind == argc)
        return -1;
    log_error("unexpected argument '%s'; see rendezvousd --help", argv[optind]);
    return EXIT_USAGE;
}

static void greeted_cb(int fd, const unsigned char *greeting, void *server)
{
    if (memcmp(greeting, PROTOCOL_GREETING, DOOR_GREETING_BYTES) == 0)
        server_adopt(server, fd);
    else
        close(fd);
}

static struct door *open_door(struct event_base *base,
                              const struct endpoint *at, struct server *server)
{
    struct address_label numeric = {"0.0.0.0"};
    struct lookup_result found;

    if (*at->host) {
        lookup_now(at->host, &found);
        if (found.count == 0) {
            log_error("cannot listen on %s: %s", at->host, found.problem);
            return NULL;
        }
        numeric = address_label(&found.addresses[0]);
    }

    int port = at->port == NO_PORT ? DEFAULT_PORT : at->port;
    struct door *door =
        door_open(base, *at->host ? numeric.text : DOOR_EVERYWHERE, port,
                  &(struct door_handlers){greeted_cb, NULL, server});
    if (door)
        log_info("listening on %s",
                 endpoint_label(numeric.text, door_port(door)).text);
    else
        log_error("cannot listen on %s: %m",
                  endpoint_label(numeric.text, port).text);
    return door;
}

static void stop_cb(evutil_socket_t signal, short events, void *base)
{
    event_base_loopbreak(base);
}

static int serve(const struct endpoint *at, const char *token)
{
    char node[HOST_NAME_MAX + 1] = "";
    struct event_base *base = xcheck(event_base_new());
    struct event *stops[] = {xcheck(evsignal_new(base, SIGTERM, stop_cb, base)),
                             xcheck(evsignal_new(base, SIGINT, stop_cb, base))};

    gethostname(node, sizeof(node) - 1);
    for (size_t i = 0; i < COUNT_OF(stops); i++)
        event_add(stops[i], NULL);

    struct server *server =
        server_create(base, &(struct gate){token ? RULE_TOKEN : RULE_NONE,
                                           token, NULL, node});
    struct door *door = open_door(base, at, server);
    int status = door ? EXIT_SUCCESS : EXIT_FAILURE;
    if (door && !token)
        log_warning("unauthenticated: whoever reaches the port can join a run; "
                    "see --token-file");
    if (door)
        event_base_dispatch(base);
    door_close(door);
    server_destroy(server);
    for (size_t i = 0; i < COUNT_OF(stops); i++)
        event_free(stops[i]);
    event_base_free(base);
    return status;
}

int main(int argc, char **argv)
{
    struct arguments arguments = {.listen.port = NO_PORT};
    struct rlimit files;
    struct error error;
    char *token = NULL;

    signal(SIGPIPE, SIG_IGN);
    log_setup("rendezvousd", LOG_NORMAL);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE,
                  &(struct rlimit){files.rlim_max, files.rlim_max});

    int status = parse_arguments(argc, argv, &arguments);
    if (status < 0 && token_load(arguments.token_file, &token, &error) < 0) {
        log_error("%s", error.text);
        status = EXIT_USAGE;
    }
    if (status < 0)
        status = serve(&arguments.listen, token);
    free(token);
    log_flush(LOG_EXIT_PATIENCE_MS);
    return status;
}
