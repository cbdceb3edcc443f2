/* A shared secret, and proofs of holding it that are good for one handshake. */
#ifndef RANKRUN_AUTH_TOKEN_H
#define RANKRUN_AUTH_TOKEN_H

#include <stdbool.h>

#include "src/util/error.h"

#define TOKEN_VARIABLE "RANKRUN_TOKEN"

/* From the file, or without one from the variable. NULL if there is neither. */
int token_load(const char *path, char **token, struct error *error);

/* kind is the word for the file in errors: "token" or "key". */
int token_read_file(const char *path, const char *kind, char **token,
                    struct error *error);

struct token_proof {
    char text[65];
};

/*
 * The statement names one side of one handshake, so no proof can be replayed.
 */
struct token_proof token_prove(const char *token, const char *statement);

/* proof may be NULL. */
bool token_verify(const char *token, const char *statement, const char *proof);

#endif
