/* A shared secret, and proofs of holding it that are good for one handshake. */
#ifndef AUTH_TOKEN_H
#define AUTH_TOKEN_H

#include <stdbool.h>

#include "util/error.h"

#define TOKEN_VARIABLE "RANKRUN_TOKEN"
#define TOKEN_NONCE_SIZE 33

/* From the file, or without one from the variable. NULL if there is neither. */
int token_load(const char *path, char **token, struct error *error);

/* What one handshake has agreed on so far. */
struct token_exchange {
    const char *run;
    const char *member_nonce;
    const char *coordinator_nonce;
};

enum token_side {
    TOKEN_MEMBER,
    TOKEN_COORDINATOR
};

struct token_proof {
    char text[65];
};

struct token_proof token_prove(const char *token, enum token_side side,
                               const struct token_exchange *exchange);

/* proof may be NULL. */
bool token_verify(const char *token, enum token_side side,
                  const struct token_exchange *exchange, const char *proof);

#endif
