#include "src/cmd/rankctl/debug.h"

#include <event2/event.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/auth/key_file.h"
#include "src/control/dialer.h"
#include "src/net/unix_socket.h"
#include "src/slurm/hostlist.h"
#include "src/slurm/lookup.h"
#include "src/util/clock.h"
#include "src/util/exit_codes.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define CONNECT_TIMEOUT_MS 10000
#define LINE_MAX_BYTES 32768
#define ASK_ON_NODE \
    "run rankctl debug on that node, without --job or --endpoint"

struct prompt {
    struct event_base *base;
    const struct member_status *member;
    int rank;
    struct dialer *dialer;
    struct event *deadline;
    struct channel *channel;
    bool is_attached;
    bool wants_line;
    bool is_over;
    int exit_code;
};

char *debug_list_ranks(const struct found_run *run)
{
    struct strv ranks = {0};

    for (size_t i = 0; i < run->count; i++) {
        struct int_list own = run->members[i].member_status.breakpoints.ranks;

        for (size_t j = 0; j < own.count; j++)
            strv_pushf(&ranks, "%d", own.items[j]);
    }

    char *text = hostlist_fold(&ranks);
    strv_clear(&ranks);
    return text;
}

static void finish(struct prompt *prompt, int exit_code)
{
    prompt->exit_code = exit_code;
    channel_destroy(prompt->channel);
    prompt->channel = NULL;
    prompt->is_over = true;
}

static void leave(struct prompt *prompt)
{
    log_info("rank %d goes on", prompt->rank);
    finish(prompt, EXIT_SUCCESS);
}

static void send_line(struct prompt *prompt)
{
    char *line = NULL;
    size_t size = 0;

    prompt->wants_line = false;
    if (getline(&line, &size, stdin) < 0) {
        putchar('\n');
        fflush(stdout);
        leave(prompt);
    } else {
        bool fits = strlen(line) <= LINE_MAX_BYTES;

        if (!fits)
            log_error("that line is longer than %d bytes", LINE_MAX_BYTES);
        /* An empty line would repeat the last command. */
        channel_send(prompt->channel,
                     &(struct message){MESSAGE_DEBUG,
                                       .debug.text = fits ? line : "None\n"});
    }
    free(line);
}

static void received_cb(const struct message *message, void *arg)
{
    struct prompt *prompt = arg;

    event_del(prompt->deadline);
    if (message->type == MESSAGE_REFUSE) {
        fputs(prompt->wants_line ? "\n" : "", stdout);
        fflush(stdout);
        log_error(prompt->is_attached ? "the prompt of rank %d has closed: %s"
                                      : "cannot debug rank %d: %s",
                  prompt->rank, message->refusal.reason);
        finish(prompt, EXIT_FAILURE);
    } else if (message->type == MESSAGE_NOTICE) {
        prompt->is_attached = true;
        log_info("%s", message->notice.text);
        log_flush(LOG_EXIT_TIMEOUT_MS);
    } else if (message->type == MESSAGE_DEBUG) {
        fputs(message->debug.text ? message->debug.text : "", stdout);
        fflush(stdout);
        prompt->wants_line = message->debug.wants_line;
        if (message->debug.has_ended)
            leave(prompt);
    }
}

static void closed_cb(void *arg)
{
    struct prompt *prompt = arg;

    log_error("the launcher on %s has hung up; its attempt has probably ended",
              prompt->member->node);
    finish(prompt, EXIT_FAILURE);
}

static void ask_for_rank(struct prompt *prompt, struct channel *channel)
{
    prompt->channel = channel;
    channel_admit(channel,
                  (struct channel_handlers){received_cb, closed_cb, prompt});
    channel_send(channel,
                 &(struct message){MESSAGE_DEBUG, .debug.rank = prompt->rank});
}

static void connected_cb(const struct dial_success *success, void *arg)
{
    struct prompt *prompt = arg;

    ask_for_rank(prompt, success->channel);
    dialer_destroy(prompt->dialer);
    prompt->dialer = NULL;
}

static void failed_cb(enum dial_failure failure, const char *reason, void *arg)
{
    struct prompt *prompt = arg;

    if (failure != DIAL_REFUSED)
        return;
    log_error("refused by %s: %s", prompt->member->node, reason);
    finish(prompt, EXIT_NO_RUN);
}

static void deadline_cb(evutil_socket_t fd, short events, void *arg)
{
    struct prompt *prompt = arg;

    log_error("cannot reach rank %d on %s (%s); " ASK_ON_NODE, prompt->rank,
              prompt->member->node,
              prompt->dialer ? dialer_problem(prompt->dialer) : "no answer");
    finish(prompt, EXIT_FAILURE);
}

/* The coordinator's address for a node may be of a network that we lack. */
static void add_hosts(const struct prompt *prompt,
                      const struct arguments *arguments)
{
    const char *address = prompt->member->breakpoints.address;

    if (address && !host_is_loopback(address))
        dialer_add_host(prompt->dialer, address);
    else if (arguments->given[FLAG_ENDPOINT])
        dialer_add_host(prompt->dialer, arguments->endpoint.host);
    if (arguments->given[FLAG_JOB]) {
        char *known = slurm_node_address(prompt->member->node);

        dialer_add_host(prompt->dialer, known ? known : prompt->member->node);
        free(known);
    }
}

/* libevent cannot watch stdin, which may be a plain file. */
static void serve(struct prompt *prompt)
{
    /* poll would not see the lines in a buffer. */
    setvbuf(stdin, NULL, _IONBF, 0);
    while (!prompt->is_over) {
        struct pollfd fds[] = {
            {STDIN_FILENO, .events = POLLIN},
            {prompt->wants_line ? channel_fd(prompt->channel) : -1,
             .events = POLLIN}};

        if (prompt->wants_line && poll(fds, COUNT_OF(fds), -1) > 0 &&
            !fds[1].revents)
            send_line(prompt);
        else
            event_base_loop(prompt->base, EVLOOP_ONCE);
    }
}

static int run_prompt(const struct arguments *arguments,
                      const struct member_status *member)
{
    const struct breakpoints *where = &member->breakpoints;
    int local = where->socket ? unix_connect(where->socket) : -1;

    if (local < 0 && !where->port) {
        log_error("nothing can prove to %s that the run is yours; " ASK_ON_NODE,
                  member->node);
        return EXIT_NO_RUN;
    }

    struct prompt prompt = {xcheck(event_base_new()), member,
                            .rank = arguments->rank};
    char *key = arguments->token ? NULL : key_file_load();
    struct auth_client client = {.run = DEBUG_RUN_KEY,
                                 .token = arguments->token,
                                 .key = key,
                                 .observer = true};

    if (local >= 0) {
        ask_for_rank(&prompt, channel_create(prompt.base, local,
                                             (struct channel_handlers){0}));
    } else {
        prompt.dialer = dialer_create(
            prompt.base, &client, &where->port, 1,
            (struct dialer_handlers){connected_cb, failed_cb, &prompt});
        add_hosts(&prompt, arguments);
    }
    prompt.deadline = xcheck(evtimer_new(prompt.base, deadline_cb, &prompt));
    timer_start(prompt.deadline, CONNECT_TIMEOUT_MS);
    serve(&prompt);
    dialer_destroy(prompt.dialer);
    event_free(prompt.deadline);
    event_base_free(prompt.base);
    free(key);
    return prompt.exit_code;
}

static const struct member_status *find_member(const struct found_run *run,
                                               int rank)
{
    for (size_t i = 0; i < run->count; i++) {
        const struct member_status *member = &run->members[i].member_status;

        for (size_t j = 0; j < member->breakpoints.ranks.count; j++)
            if (member->breakpoints.ranks.items[j] == rank)
                return member;
    }
    return NULL;
}

static void explain_missing_rank(const struct found_run *run, int rank)
{
    const struct run_status *status = &run->status.run_status;
    char *others = debug_list_ranks(run);

    if (rank >= status->world_size && status->world_size > 0)
        log_error("run %s has no rank %d; its last is %d", status->run_id, rank,
                  status->world_size - 1);
    else if (*others)
        log_error("rank %d of run %s is not at a breakpoint; these are: %s",
                  rank, status->run_id, others);
    else
        log_error("no rank of run %s is at a breakpoint; a worker waits at "
                  "breakpoint() only under --hold",
                  status->run_id);
    free(others);
}

int debug_attach(const struct arguments *arguments,
                 const struct found_run *runs)
{
    const struct member_status *chosen = NULL;

    for (const struct found_run *run = runs; run; run = run->next) {
        const struct member_status *member = find_member(run, arguments->rank);

        if (member && chosen) {
            log_error("rank %d is at a breakpoint in several runs; see rankctl "
                      "list, and choose with --run or --job ID.STEP",
                      arguments->rank);
            return EXIT_FAILURE;
        }
        chosen = member ? member : chosen;
    }
    if (chosen)
        return run_prompt(arguments, chosen);
    for (; runs; runs = runs->next)
        explain_missing_rank(runs, arguments->rank);
    return EXIT_FAILURE;
}
