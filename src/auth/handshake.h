/*
 * Who gets in: hello, challenge, proof, welcome. The coordinator names the
 * rule. A member that holds a token accepts no other.
 */
#ifndef AUTH_HANDSHAKE_H
#define AUTH_HANDSHAKE_H

#include "auth/token.h"
#include "wire/channel.h"

enum rule {
    RULE_NONE,
    RULE_UID,
    RULE_TOKEN
};

enum handshake_step {
    HANDSHAKE_GOES_ON,
    HANDSHAKE_DONE,
    HANDSHAKE_ELSEWHERE, /* a coordinator, but of another run */
    HANDSHAKE_REFUSED,
    HANDSHAKE_BROKEN, /* a message out of turn */
};

/* The coordinator's terms. */
struct gate {
    enum rule rule;
    const char *token;
    const char *only_run; /* NULL in a daemon */
    const char *node;
};

/* The coordinator's side of one handshake. Start with zeroes. */
struct admission {
    char *run;
    char *member_nonce;
    char nonce[TOKEN_NONCE_SIZE];
};

/* Sends the answer, refusals too. A refusal's reason goes to error as well. */
enum handshake_step admission_receive(struct admission *admission,
                                      const struct gate *gate,
                                      struct channel *channel,
                                      const struct message *message,
                                      struct error *error);
void admission_clear(struct admission *admission);

/* The member's side. Set the first two fields, and the rest to zeroes. */
struct application {
    const char *run;
    const char *token; /* or NULL */
    enum rule rule;
    char nonce[TOKEN_NONCE_SIZE];
    char coordinator_nonce[TOKEN_NONCE_SIZE];
};

void application_begin(struct application *application,
                       struct channel *channel);
enum handshake_step application_receive(struct application *application,
                                        struct channel *channel,
                                        const struct message *message,
                                        struct error *error);

#endif
