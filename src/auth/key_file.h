/*
 * The user's key is a random token in their home folder. It keeps other users
 * out of a run that has neither Slurm nor a token to do that.
 */
#ifndef RANKRUN_AUTH_KEY_FILE_H
#define RANKRUN_AUTH_KEY_FILE_H

#include "src/auth/token.h"

#define KEY_FILE_IN_HOME ".config/rankrun/key"
#define KEY_FILE_LABEL "~/" KEY_FILE_IN_HOME

/* The advice that ends a refusal for a wrong key. */
#define KEY_ADVICE                                 \
    "copy one node's " KEY_FILE_LABEL              \
    " to the others, set the same " TOKEN_VARIABLE \
    " on every node, or give --no-auth on every node"

/* Makes the key if there is none. Many nodes may do so at once on one home. */
int key_file_load_or_create(char **key, struct error *error);

/* Returns NULL if there is no key that can be used. */
char *key_file_load(void);

#endif
