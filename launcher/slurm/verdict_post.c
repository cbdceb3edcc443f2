#include "launcher/slurm/verdict_post.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "auth/token.h"
#include "net/address.h"
#include "net/door.h"
#include "net/endpoint.h"
#include "net/lobby.h"
#include "util/log.h"
#include "util/parse.h"
#include "util/xalloc.h"

/*
 * A letter is the greeting, "CODE ATTEMPT STANDING NODES:PROOF" and a newline.
 */
#define GREETING "RVER"
#define LETTER_MAX_BYTES 256
#define PATIENCE_SECONDS 3
#define EXIT_CODE_MAX 255

/* A launcher that was cut off or sent away has a verdict too: its own. */
enum standing {
    STANDING_PRIVATE, /* the run may have gone on */
    STANDING_LIKELY,
    STANDING_CERTAIN,
};

struct letter {
    int exit_code;
    int attempt;
    int standing;
    int nodes; /* of the step; each sends one letter */
};

struct mailbox {
    struct event_base *base;
    struct door *door;
    char *token;
    void (*ended)(void *arg);
    void *arg;
    struct letter best;
    int agreeing; /* letters that are equal to it */
};

struct sender {
    struct mailbox *mailbox;
    struct bufferevent *connection;
    struct guest guest;
};

static enum standing standing_of(const struct order *verdict)
{
    if (verdict->dismissed || verdict->cause.kind == CAUSE_NODE_LOST ||
        verdict->placement.members == 0)
        return STANDING_PRIVATE;
    return verdict->cause.kind == CAUSE_NONE && !verdict->signal
               ? STANDING_CERTAIN
               : STANDING_LIKELY;
}

static bool await(int fd, short events)
{
    errno = ETIMEDOUT;
    return poll(&(struct pollfd){.fd = fd, .events = events}, 1,
                PATIENCE_SECONDS * 1000) == 1;
}

/* It waits for the hang-up, or else srun's exit could overtake the letter. */
static int deliver(int fd, const char *text)
{
    if (!await(fd, POLLOUT))
        return errno;

    int reason = connect_result(fd);
    if (reason)
        return reason;
    if (send(fd, text, strlen(text), MSG_NOSIGNAL) < 0 || !await(fd, POLLIN))
        return errno;
    return 0;
}

void verdict_post(const struct plan *plan, const struct order *verdict)
{
    const struct slurm_job *job = &plan->slurm;
    const char *token = env_get(plan->around->env, STEP_TOKEN_VARIABLE);
    union address address;
    int port;

    if (!token || !job->in_step || job->local_id != 0 || !job->launch_address ||
        !parse_int(env_get(plan->around->env, MAILBOX_PORT_VARIABLE), 1,
                   PORT_MAX, &port) ||
        !address_parse(job->launch_address, &address))
        return;
    address_set_port(&address, port);

    char *statement =
        xasprintf("%d %d %d %d", verdict->cause.exit_code,
                  MAX(verdict->attempt, 0), standing_of(verdict), job->nodes);
    char *text = xasprintf(GREETING "%s:%s\n", statement,
                           token_prove(token, statement).text);
    int fd = address_connect(&address);
    int reason = fd < 0 ? errno : deliver(fd, text);

    if (reason)
        log_warning("cannot tell the verdict to the rankrun that called srun, "
                    "at %s: %s",
                    endpoint_label(job->launch_address, port).text,
                    strerror(reason));
    if (fd >= 0)
        close(fd);
    free(text);
    free(statement);
}

static bool parse_letter(char *line, const char *token, struct letter *letter)
{
    char *words = strsep(&line, ":");

    return token_verify(token, words, line) &&
           parse_int(strsep(&words, " "), 0, EXIT_CODE_MAX,
                     &letter->exit_code) &&
           parse_int(strsep(&words, " "), 0, INT_MAX, &letter->attempt) &&
           parse_int(strsep(&words, " "), 0, STANDING_CERTAIN,
                     &letter->standing) &&
           parse_int(words, 1, INT_MAX, &letter->nodes);
}

/*
 * The run outlives those that leave it, so between equals the later one wins.
 */
static bool supersedes(const struct letter *fresh, const struct letter *kept)
{
    if (kept->standing == STANDING_CERTAIN)
        return false;
    if (fresh->standing != STANDING_CERTAIN && fresh->attempt != kept->attempt)
        return fresh->attempt > kept->attempt;
    return fresh->standing >= kept->standing;
}

static void take_letter(struct mailbox *mailbox, const struct letter *letter)
{
    struct letter *best = &mailbox->best;

    if (memcmp(letter, best, sizeof(*best)) == 0) {
        mailbox->agreeing++;
    } else if (supersedes(letter, best)) {
        *best = *letter;
        mailbox->agreeing = 1;
    }
    /* Without a majority of an attempt, the rest cannot start another. */
    if (best->standing == STANDING_CERTAIN ||
        (best->standing == STANDING_LIKELY &&
         mailbox->agreeing > best->nodes / 2))
        mailbox->ended(mailbox->arg);
}

static void hang_up(void *arg)
{
    struct sender *sender = arg;

    lobby_leave(&sender->guest);
    bufferevent_free(sender->connection);
    free(sender);
}

static void readable_cb(struct bufferevent *caller, void *arg)
{
    struct sender *sender = arg;
    struct mailbox *mailbox = sender->mailbox;
    struct evbuffer *input = bufferevent_get_input(caller);
    char *line = evbuffer_readln(input, NULL, EVBUFFER_EOL_LF);
    struct letter letter;

    if (line && parse_letter(line, mailbox->token, &letter))
        take_letter(mailbox, &letter);
    if (line || evbuffer_get_length(input) > LETTER_MAX_BYTES)
        hang_up(sender);
    free(line);
}

static void gone_cb(struct bufferevent *caller, short events, void *sender)
{
    hang_up(sender);
}

static void greeted_cb(int fd, const unsigned char *greeting, void *arg)
{
    struct mailbox *mailbox = arg;

    if (memcmp(greeting, GREETING, DOOR_GREETING_BYTES) != 0) {
        close(fd);
        return;
    }

    struct bufferevent *caller = xcheck(
        bufferevent_socket_new(mailbox->base, fd, BEV_OPT_CLOSE_ON_FREE));
    struct sender *sender = xcalloc(1, sizeof(*sender));

    *sender = (struct sender){.mailbox = mailbox, .connection = caller};
    lobby_enter(&sender->guest, hang_up, sender);
    bufferevent_setcb(caller, readable_cb, NULL, gone_cb, sender);
    bufferevent_set_timeouts(
        caller, &(struct timeval){.tv_sec = PATIENCE_SECONDS}, NULL);
    bufferevent_enable(caller, EV_READ);
}

struct mailbox *mailbox_open(struct event_base *base, const char *token,
                             void (*ended)(void *arg), void *arg)
{
    struct mailbox *mailbox = xcalloc(1, sizeof(*mailbox));
    struct door *door =
        door_open(base, DOOR_EVERYWHERE, 0,
                  &(struct door_handlers){greeted_cb, .arg = mailbox});

    if (!door) {
        free(mailbox);
        return NULL;
    }
    *mailbox = (struct mailbox){base,  door, xstrdup(token),
                                ended, arg,  .best.exit_code = NO_VERDICT};
    return mailbox;
}

void mailbox_close(struct mailbox *mailbox)
{
    door_close(mailbox->door);
    free(mailbox->token);
    free(mailbox);
}

int mailbox_port(const struct mailbox *mailbox)
{
    return door_port(mailbox->door);
}

int mailbox_exit_code(const struct mailbox *mailbox)
{
    return mailbox->best.exit_code;
}
