/*
 * Who gets in: hello, challenge, proof, welcome. The coordinator names the
 * rule, and each proof covers a nonce from both sides. A launcher checks the
 * coordinator too, because whoever holds the port chooses its workers' peers.
 */
#ifndef RANKRUN_AUTH_HANDSHAKE_H
#define RANKRUN_AUTH_HANDSHAKE_H

#include <sys/types.h>

#include "src/auth/munge.h"
#include "src/auth/token.h"
#include "src/util/error.h"
#include "src/wire/message.h"

enum auth_method {
    AUTH_NONE,
    AUTH_UID,
    AUTH_MUNGE,
    AUTH_TOKEN,
    /* The user's key. A Slurm step has none, and may use MUNGE instead. */
    AUTH_KEY,
    /* For a step with no token and no MUNGE: see rendezvous/step_tasks.h. */
    AUTH_STEP,
    AUTH_COUNT
};

#define NONCE_SIZE 33
#define STEP_SECRET_SIZE 65

/* Ends a refusal that no key can cure, since a Slurm step uses none. */
#define STEP_ADVICE                                                        \
    "set the same " TOKEN_VARIABLE " on every node, or give --no-auth on " \
    "every node"

/* Where a call comes from, under AUTH_STEP. */
enum call_origin {
    CALL_MAY_BE_FROM_STEP,
    CALL_IS_FROM_OUTSIDE,
    CALL_NOT_YET_KNOWN, /* the step's nodes are still being looked up */
};

/* What a coordinator needs for AUTH_STEP. */
struct step_policy {
    const char *label; /* JOB.STEP */
    const char *secret;
    int tasks; /* 0 in a successor, which admits only those with the secret */
    int own_task;
    enum call_origin (*origin_of)(int fd, void *arg); /* may be NULL */
    void *arg;
};

/* The coordinator's terms. */
struct auth_policy {
    enum auth_method method;
    const char *token;    /* or the key */
    const char *only_run; /* NULL in a daemon */
    const char *node;
    bool munge; /* it answers here */
    bool observers_only;
    struct step_policy step;
};

/* The caller's terms. A member that holds a token accepts nothing else. */
struct auth_client {
    const char *run; /* an observer may give "" */
    const char *token;
    const char *key;
    const char *step; /* JOB.STEP, if the caller is a task of a Slurm step */
    const char *step_secret;
    int task; /* as in a hello */
    bool observer;
    bool no_daemon;  /* only a launcher, so one of our own uid, will do */
    bool uses_munge; /* with launchers. Every caller does so with a daemon */
    bool accepts_any_method;
    bool needs_step_secret; /* from the coordinator, which gave it to us */
};

enum handshake_step {
    HANDSHAKE_GOES_ON,
    HANDSHAKE_DONE,
    HANDSHAKE_ELSEWHERE, /* a coordinator, but of another run */
    HANDSHAKE_REFUSED,
    HANDSHAKE_BROKEN,
};

struct auth_result {
    enum handshake_step step;
    struct error reason;
    enum auth_method method; /* by which the caller got in */
    /* What the coordinator has learnt. */
    char *run;
    bool observer;
    bool authenticated; /* else it is an observer with only a credential */
    uid_t uid;          /* by MUNGE, or NO_UID */
    /* Under AUTH_STEP: it has proved nothing, and says that it is this task. */
    bool only_claims_task;
    int task;
    /* What the caller has learnt. */
    char *node;
    bool daemon;
};

/* One side of one handshake. Start with zeroes. */
struct handshake_state {
    struct auth_result result;
    struct message reply; /* to send, unless its type is unknown */
    char caller_nonce[NONCE_SIZE];
    char coordinator_nonce[NONCE_SIZE];
    bool uses_munge; /* a credential is asked for, or has been sent */
    bool names_our_step;
    /* The coordinator's side is told these two before the first message. */
    bool is_own_user; /* by the kernel */
    enum call_origin origin;
};

/* The coordinator's side. */
void handshake_answer_client(struct handshake_state *state,
                             const struct auth_policy *policy,
                             const struct message *message);

/* The caller's side. */
void handshake_begin(struct handshake_state *state,
                     const struct auth_client *client);
void handshake_answer_coordinator(struct handshake_state *state,
                                  const struct auth_client *client,
                                  const struct message *message);

/* Whether the answer to this message may have to wait for munged. */
bool handshake_may_block(const struct handshake_state *state,
                         const struct message *message);

void handshake_clear(struct handshake_state *state);

#endif
