/* Replaces ${NAME} in values under launch: with the launcher's variables. */
#ifndef RANKRUN_CONFIG_EXPANSION_H
#define RANKRUN_CONFIG_EXPANSION_H

#include "src/util/error.h"
#include "src/util/strv.h"

struct expansion {
    char *const *env;
    char *const *step_env; /* for names that env lacks; or NULL */
    size_t added_bytes;    /* by all values so far, to enforce a limit */

    /* These describe the last call. */
    struct error problem; /* empty if there was none */
    bool is_unset;        /* the problem is a variable without a value */
    struct strv names;    /* of the variables that were used */
};

/*
 * Each returns a new string, or NULL after setting the problem. The value of a
 * variable is never searched for further references.
 */

/*
 * Expands a value. $$ is a dollar, and $NAME and the syntax of other tools are
 * refused.
 */
char *expansion_of_value(struct expansion *expansion, const char *text);

/* Expands a path. An empty variable may not leave it empty or at the root. */
char *expansion_of_path(struct expansion *expansion, const char *text);

/*
 * Replaces only the variables that name a Slurm job. If the word is a template,
 * each worker's launch will still replace ${local_rank} and $$ in the result.
 */
char *expansion_of_word(struct expansion *expansion, const char *text,
                        bool is_template);

/* Whether the word is the script of sh -c, which expands variables itself. */
bool expansion_is_left_to_shell(const struct strv *command, size_t index);

void expansion_clear(struct expansion *expansion);

#endif
