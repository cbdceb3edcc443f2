/* Loads a token, which is a shared secret, and proves that we hold it. */
#ifndef RANKRUN_AUTH_TOKEN_H
#define RANKRUN_AUTH_TOKEN_H

#include <stdbool.h>

#include "src/util/error.h"

#define TOKEN_VARIABLE "RANKRUN_TOKEN"

/*
 * Loads the token from the file or, if path is NULL, from the variable. With
 * neither, the token is NULL.
 */
int token_load(const char *path, char **token, struct error *error);

/* kind is what errors call the file: "token" or "key". */
int token_read_file(const char *path, const char *kind, char **token,
                    struct error *error);

struct token_proof {
    char text[65];
};

/*
 * Returns an HMAC of the statement. A statement names one side of one
 * handshake, so no proof can be replayed.
 */
struct token_proof token_prove(const char *token, const char *statement);

/* proof may be NULL. */
bool token_verify(const char *token, const char *statement, const char *proof);

#endif
