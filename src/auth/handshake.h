/*
 * The authentication handshake, without I/O: hello, challenge, proof, welcome.
 * The coordinator chooses the method, and each proof covers a nonce from both
 * sides. A launcher checks the coordinator too, because whoever holds the port
 * chooses the peers of its workers.
 *
 * An observer is a caller that does not join the run, such as rankctl.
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
    /* For a step with no token and no MUNGE: see src/control/step_tasks.h. */
    AUTH_STEP,
    AUTH_COUNT
};

#define NONCE_SIZE 33
#define STEP_SECRET_SIZE 65

/* The advice that ends a refusal in a Slurm step, where no key is used. */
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
    /* 0 after a failover, when only holders of the secret are admitted. */
    int tasks;
    int own_task;
    enum call_origin (*origin_of)(int fd, void *arg); /* may be NULL */
    void *arg;
};

/* What a coordinator requires of its callers. */
struct auth_policy {
    enum auth_method method;
    const char *token;    /* the token, or the user's key */
    const char *only_run; /* NULL in a daemon */
    const char *node;
    bool munge; /* munged answers on this host */
    bool observers_only;
    struct step_policy step;
    struct served_run served; /* the server keeps it up to date */
};

/*
 * What a caller can prove, and what it requires of the coordinator. A member
 * that holds a token accepts no other method.
 */
struct auth_client {
    const char *run; /* an observer may give "" */
    const char *token;
    const char *key;
    const char *step; /* JOB.STEP, if the caller is a task of a Slurm step */
    const char *step_secret;
    int task; /* the Slurm task's id plus one, or 0 */
    bool observer;
    bool no_daemon; /* accept only a launcher, which must have our uid */
    /* Whether to use MUNGE with launchers; with a daemon, every caller does. */
    bool uses_munge;
    bool accepts_any_method;
    /* The coordinator must prove that it holds the secret too. */
    bool needs_step_secret;
};

enum handshake_step {
    HANDSHAKE_CONTINUE,
    HANDSHAKE_DONE,
    HANDSHAKE_OTHER_RUN, /* a coordinator, but of another run */
    HANDSHAKE_REFUSED,
    HANDSHAKE_BROKEN,
};

struct auth_result {
    enum handshake_step step;
    struct error reason;
    enum auth_method method; /* how the caller was admitted */
    /* What the coordinator has learnt. */
    char *run;
    bool observer;
    /*
     * False if the caller only claims a task, or is an observer that has only a
     * MUNGE credential.
     */
    bool authenticated;
    uid_t uid; /* by MUNGE, or NO_UID */
    /* Under AUTH_STEP, the caller has proved nothing but claims this task. */
    bool only_claims_task;
    int task;
    /* What the caller has learnt. */
    char *node;
    bool daemon;
    struct served_run served;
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
    bool is_own_user; /* the kernel says that the caller has our uid */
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
