/*
 * Reads rankrun's parts of a YAML config: launch, and the first model's GPUs.
 * A file with neither may be one of Accelerate's.
 */
#ifndef RANKRUN_CONFIG_CONFIG_FILE_H
#define RANKRUN_CONFIG_CONFIG_FILE_H

#include "src/config/config_accelerate.h"
#include "src/config/settings.h"
#include "src/util/strv.h"

#define MODEL_ALL_GPUS (-1)

/* This gives a worker the env_digest of its launcher's config. */
#define ENV_DIGEST_VARIABLE "RANKRUN_CONFIG_ENV"

/* An error's text is empty if there is none. */
struct config_file {
    struct strv command;
    char *command_source;
    struct strv env;
    char *env_digest; /* of env as written, if it has a dollar; else NULL */
    struct strv warnings;
    /*
     * A variable has no value, so the text that names it is still as written.
     * That is no fault in a rankrun that leaves the workers to a Slurm step.
     */
    struct error unset_error;
    bool has_launch;

    struct strv sbatch;  /* see config_sbatch.h */
    char *sbatch_source; /* NULL if the file has no such key */

    int model_workers; /* 0 if the file does not say, or MODEL_ALL_GPUS */
    bool model_is_single;
    char *model_source;
    struct error model_error; /* a fault only if models decides the size */

    struct accelerate_config accelerate;
};

struct config_context {
    char *const *env;      /* for ${NAME} */
    char *const *step_env; /* for names that env lacks; or NULL */
    bool has_command;      /* on the command line */
    bool nested;           /* a worker has started this rankrun */
};

/* Keys that a flag or a variable has already decided are not looked at. */
int config_file_read(struct config_file *config, const char *path,
                     const struct config_context *context,
                     struct setting settings[OPT_COUNT], struct error *error);
void config_file_clear(struct config_file *config);

#endif
