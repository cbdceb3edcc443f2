#include "rendezvousd/reload.h"

#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "src/auth/token.h"
#include "src/util/background.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

struct reloader {
    struct event_base *base;
    struct server *server;
    const struct daemon_settings *at_start;
    const char *token;
    struct event *hangup;
    bool is_reading;
    bool must_read_again; /* the file may have changed during the read */
};

/*
 * One read of the config. Its thread may outlive the event loop, and so uses
 * only this struct.
 */
struct config_read {
    struct reloader *reloader;
    struct daemon_flags flags;
    struct daemon_settings settings;
    char *token; /* NULL unless there is a token file that can be read */
    bool succeeded;
    struct error error;
};

static void read_config(void *arg)
{
    struct config_read *job = arg;
    struct stat status;
    struct error unused;

    /* A pipe is empty by now, which would reset every limit to its default. */
    if (stat(job->flags.config, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(&job->error, "%s is no regular file", job->flags.config);
        return;
    }
    job->succeeded =
        daemon_settings_load(&job->settings, &job->flags, &job->error) == 0;
    if (job->succeeded && job->settings.token_file)
        token_load(job->settings.token_file, &job->token, &unused);
}

static bool endpoints_differ(const struct endpoint *a, const struct endpoint *b)
{
    return a->port != b->port || !streq(a->host, b->host);
}

static void warn_of_settings_that_need_restart(const struct config_read *job)
{
    const struct daemon_settings *old = job->reloader->at_start;
    const struct daemon_settings *new = &job->settings;
    bool has_same_token_file = streq(old->token_file, new->token_file);
    const struct {
        const char *name;
        bool differs;
    } settings[] = {
        {"listen", endpoints_differ(&old->listen, &new->listen)},
        {"metrics", endpoints_differ(&old->metrics, &new->metrics)},
        {"auth", old->auth != new->auth},
        {"token_file", !has_same_token_file},
        {"the token in token_file",
         has_same_token_file && new->token_file &&
             !streq(job->token, job->reloader->token)},
    };

    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (settings[i].differs)
            log_warning("%s has changed, but keeps its old value until the "
                        "daemon is restarted",
                        settings[i].name);
}

static void apply(const struct config_read *job)
{
    const struct server_limits *limits = &job->settings.limits;

    server_set_limits(job->reloader->server, limits);
    log_setup("rendezvousd", job->settings.verbose ? LOG_VERBOSE : LOG_NORMAL);
    warn_of_settings_that_need_restart(job);
    log_info("reloaded %s: max_runs %d, max_runs_per_user %d, "
             "max_members_per_run %d, max_members_per_peer %d",
             job->flags.config, limits->runs, limits->runs_per_user,
             limits->members_per_run, limits->members_per_peer);
}

static void start_reading(struct reloader *reloader);

static void read_done_cb(void *arg)
{
    struct config_read *job = arg;
    struct reloader *reloader = job->reloader;

    if (job->succeeded)
        apply(job);
    else
        log_warning("cannot reload, so the old settings stay: %s",
                    job->error.text);
    free(job->settings.token_file);
    free(job->token);
    free(job);
    reloader->is_reading = false;
    if (reloader->must_read_again)
        start_reading(reloader);
}

static void start_reading(struct reloader *reloader)
{
    struct config_read *job = xcalloc(1, sizeof(*job));

    job->reloader = reloader;
    job->flags = reloader->at_start->flags;
    reloader->is_reading = true;
    reloader->must_read_again = false;
    background_run(reloader->base, read_config, read_done_cb, job);
}

static void hangup_cb(evutil_socket_t signal, short events, void *arg)
{
    struct reloader *reloader = arg;
    const char *path = reloader->at_start->flags.config;

    if (!path) {
        log_info("there is nothing to reload, since no --config was given");
    } else if (reloader->is_reading) {
        log_info("still reading %s; it will be read again after that", path);
        reloader->must_read_again = true;
    } else {
        start_reading(reloader);
    }
}

struct reloader *reloader_create(struct event_base *base, struct server *server,
                                 const struct daemon_settings *settings,
                                 const char *token)
{
    struct reloader *reloader = xcalloc(1, sizeof(*reloader));

    reloader->base = base;
    reloader->server = server;
    reloader->at_start = settings;
    reloader->token = token;
    reloader->hangup = xcheck(evsignal_new(base, SIGHUP, hangup_cb, reloader));
    event_add(reloader->hangup, NULL);
    return reloader;
}

void reloader_destroy(struct reloader *reloader)
{
    event_free(reloader->hangup);
    free(reloader);
}
