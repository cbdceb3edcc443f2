/* What an Apptainer command line means for the worker inside the container. */
#ifndef RANKRUN_LAUNCHER_CONTAINERS_APPTAINER_FLAGS_H
#define RANKRUN_LAUNCHER_CONTAINERS_APPTAINER_FLAGS_H

#include <stdbool.h>
#include <stddef.h>

struct apptainer_flags {
    size_t first_flag;   /* the index of the word after exec or run */
    bool is_singularity; /* by its name, which may also be Apptainer's link */
    bool drops_env;      /* the host's variables do not reach the container */
    bool evaluates_env;  /* a shell expands the value of APPTAINERENV_NAME */
    bool can_bind;       /* to a path that the image does not have */
};

/*
 * Returns false unless the command is exec or run of apptainer or singularity.
 */
bool apptainer_flags_read(char *const *command, char *const *env,
                          struct apptainer_flags *flags);

#endif
