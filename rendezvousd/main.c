/*
 * rendezvousd is the coordinator as a daemon, for any number of runs. This file
 * chooses how launchers authenticate, opens the ports and runs the event loop.
 * The runs themselves are served by src/control/server.h.
 */
#include <event2/event.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rendezvousd/http_port.h"
#include "rendezvousd/metrics.h"
#include "rendezvousd/reload.h"
#include "rendezvousd/settings.h"
#include "src/auth/key_file.h"
#include "src/auth/munge.h"
#include "src/net/listener.h"
#include "src/net/resolve.h"
#include "src/util/exit_codes.h"
#include "src/util/fd.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"
#include "src/wire/channel.h"

static const char help[] =
    "usage: rendezvousd [FLAGS]\n"
    "\n"
    "Coordinates rankrun's runs, in the foreground. See rendezvousd(8).\n"
    "\n"
    "  --config FILE        read settings and limits from a YAML file\n"
    "                       (SIGHUP reloads the limits)\n"
    "  --listen ADDR:PORT   where to listen (default: :29400, every address)\n"
    "  --metrics ADDR:PORT  serve /metrics and /healthz there\n"
    "  --token-file FILE    admit only those who hold this secret\n"
    "                       (or set " TOKEN_VARIABLE ")\n"
    "  --auth RULE          token, munge, key or none (default: the first of\n"
    "                       the three that works)\n"
    "  --verbose            log each node that joins or is refused\n"
    "  --version            print the version\n"
    "  -h, --help           print this help\n";

/* With auto, we take the first that works of a token, MUNGE and the key. */
static int choose_method(struct auth_policy *policy, enum daemon_auth auth,
                         char **token, struct error *error)
{
    policy->munge = auth != DAEMON_AUTH_NONE && auth != DAEMON_AUTH_KEY &&
                    credential_is_available();
    policy->method = *token                     ? AUTH_TOKEN
                     : policy->munge            ? AUTH_MUNGE
                     : auth == DAEMON_AUTH_NONE ? AUTH_NONE
                                                : AUTH_KEY;
    if (*token && auth != DAEMON_AUTH_AUTO && auth != DAEMON_AUTH_TOKEN)
        return error_set(error,
                         "there is a token, but auth is not token; drop one");
    if (auth == DAEMON_AUTH_TOKEN && !*token)
        return error_set(error,
                         "auth is token, but there is none; give --token-file");
    if (auth == DAEMON_AUTH_MUNGE && !policy->munge)
        return error_set(error, "auth is munge, but munged does not answer");
    if (policy->method == AUTH_KEY && key_file_load_or_create(token, error) < 0)
        return error_set(error, "%s; give --token-file, or --auth none",
                         error->text);
    policy->token = *token;
    return 0;
}

static void greeting_cb(int fd, const unsigned char *greeting, void *server)
{
    if (channel_is_greeting(greeting))
        server_adopt(server, fd);
    else
        close(fd);
}

static bool resolve(const struct endpoint *at, struct address_label *numeric)
{
    struct resolve_result found;

    resolve_now(*at->host ? at->host : "0.0.0.0", &found);
    if (found.count == 0)
        log_error("cannot listen on %s: %s", at->host, found.problem);
    else
        *numeric = address_label(&found.addresses[0]);
    return found.count > 0;
}

static struct listener *open_listener(struct event_base *base,
                                      const struct endpoint *at,
                                      struct server *server)
{
    struct address_label host;

    if (!resolve(at, &host))
        return NULL;

    struct listener *listener = listener_open(
        base, *at->host ? host.text : LISTEN_ON_ALL, at->port,
        &(struct listener_handlers){.greeted = greeting_cb, .arg = server});
    if (listener)
        log_info("listening on %s",
                 endpoint_label(host.text, listener_port(listener)).text);
    else
        log_error("cannot listen on %s: %m",
                  endpoint_label(host.text, at->port).text);
    return listener;
}

static struct evhttp *open_metrics(struct event_base *base,
                                   const struct endpoint *at,
                                   struct server *server)
{
    struct address_label host;
    int port = at->port;

    if (!resolve(at, &host))
        return NULL;

    struct evhttp *http = metrics_serve(base, host.text, &port, server);
    if (http)
        log_info("metrics on %s", endpoint_label(host.text, port).text);
    else
        log_error("cannot serve metrics on %s: %m",
                  endpoint_label(host.text, port).text);
    return http;
}

static void stop_cb(evutil_socket_t signal, short events, void *base)
{
    event_base_loopbreak(base);
}

static int serve(const struct daemon_settings *settings,
                 const struct auth_policy *policy)
{
    struct event_base *base = xcheck(event_base_new());
    struct event *stops[] = {xcheck(evsignal_new(base, SIGTERM, stop_cb, base)),
                             xcheck(evsignal_new(base, SIGINT, stop_cb, base))};
    struct server *server = server_create(base, policy, &settings->limits);
    struct reloader *reloader =
        reloader_create(base, server, settings, policy->token);
    bool wants_metrics = settings->metrics.port != NO_PORT;

    for (size_t i = 0; i < COUNT_OF(stops); i++)
        event_add(stops[i], NULL);

    struct evhttp *http =
        wants_metrics ? open_metrics(base, &settings->metrics, server) : NULL;
    struct listener *listener =
        http || !wants_metrics ? open_listener(base, &settings->listen, server)
                               : NULL;
    int status = listener ? EXIT_SUCCESS : EXIT_FAILURE;
    if (listener && policy->method == AUTH_NONE)
        log_warning("unauthenticated: whoever reaches the port can join a run, "
                    "so launchers come only with --no-auth; see --token-file");
    else if (listener)
        log_info("admitting by %s", policy->method == AUTH_TOKEN ? "token"
                                    : policy->method == AUTH_KEY
                                        ? "the key in " KEY_FILE_LABEL
                                        : "MUNGE");
    if (listener)
        event_base_dispatch(base);
    if (http)
        http_port_close(http);
    listener_close(listener);
    reloader_destroy(reloader);
    server_destroy(server);
    for (size_t i = 0; i < COUNT_OF(stops); i++)
        event_free(stops[i]);
    event_base_free(base);
    return status;
}

static int start(const struct daemon_settings *settings, struct error *error)
{
    char node[HOST_NAME_MAX + 1] = "", *token;

    if (settings->wants_help || settings->wants_version) {
        fputs(settings->wants_help ? help : "rendezvousd " PACKAGE_VERSION "\n",
              stdout);
        return EXIT_SUCCESS;
    }
    if (token_load(settings->token_file, &token, error) < 0)
        return EXIT_USAGE;
    log_setup("rendezvousd", settings->verbose ? LOG_VERBOSE : LOG_NORMAL);
    gethostname(node, sizeof(node) - 1);
    fd_raise_limit();

    struct auth_policy policy = {.node = node};
    int status = choose_method(&policy, settings->auth, &token, error) < 0
                     ? EXIT_USAGE
                     : serve(settings, &policy);
    free(token);
    return status;
}

int main(int argc, char **argv)
{
    struct daemon_settings settings;
    struct error error;

    signal(SIGPIPE, SIG_IGN);
    /* SIGHUP must not end the daemon before the reloader handles it. */
    signal(SIGHUP, SIG_IGN);
    log_setup("rendezvousd", LOG_NORMAL);

    int status = daemon_settings_read(&settings, argc, argv, &error) < 0
                     ? EXIT_USAGE
                     : start(&settings, &error);
    if (status == EXIT_USAGE)
        log_error("%s", error.text);
    free(settings.token_file);
    log_flush(LOG_EXIT_TIMEOUT_MS);
    return status;
}
