/*
 * Who gets in: hello, challenge, proof, welcome. The coordinator names the
 * rule, and each proof covers a nonce from both sides.
 */
#ifndef AUTH_HANDSHAKE_H
#define AUTH_HANDSHAKE_H

#include <sys/types.h>

#include "util/error.h"
#include "wire/message.h"

enum rule {
    RULE_NONE,
    RULE_UID,
    RULE_MUNGE,
    RULE_TOKEN
};

#define NO_UID ((uid_t)-1)
#define NONCE_SIZE 33

/* The coordinator's terms. */
struct gate {
    enum rule rule;
    const char *token;
    const char *only_run; /* NULL in a daemon */
    const char *node;
    bool munge;  /* it answers here */
    uid_t owner; /* if so, our uid */
    bool observers_only;
};

/* The caller's. A member that holds a token accepts no other rule. */
struct applicant {
    const char *run; /* an observer may give "" */
    const char *token;
    int task; /* as in a hello */
    bool observer;
    bool no_daemon; /* only a launcher, so one of our own uid, will do */
};

enum handshake_step {
    HANDSHAKE_GOES_ON,
    HANDSHAKE_DONE,
    HANDSHAKE_ELSEWHERE, /* a coordinator, but of another run */
    HANDSHAKE_REFUSED,
    HANDSHAKE_BROKEN,
};

struct outcome {
    enum handshake_step step;
    struct error reason;
    enum rule rule;
    /* What the coordinator has learnt. */
    char *run;
    bool observer;
    bool passed_rule; /* else it is an observer with only a credential */
    uid_t uid;        /* by MUNGE, or NO_UID */
    /* What the caller has learnt. */
    char *node;
    bool daemon;
};

/* One side of one handshake. Start with zeroes. */
struct exchange {
    struct outcome outcome;
    struct message reply; /* to send, unless its type is unknown */
    char caller_nonce[NONCE_SIZE];
    char gate_nonce[NONCE_SIZE];
    bool uses_munge;  /* so the next step may block */
    bool is_own_user; /* by the kernel; the gate's side is told this first */
};

void handshake_admit(struct exchange *exchange, const struct gate *gate,
                     const struct message *message);

void handshake_begin(struct exchange *exchange,
                     const struct applicant *applicant);
void handshake_apply(struct exchange *exchange,
                     const struct applicant *applicant,
                     const struct message *message);

void exchange_clear(struct exchange *exchange);

#endif
