/* What a hook gets when Slurm calls the plugin for a job that has --rankrun. */
#ifndef RANKRUN_PLUGINS_SPANK_CONTEXT_H
#define RANKRUN_PLUGINS_SPANK_CONTEXT_H

#include <slurm/spank.h>
#include <stdbool.h>
#include <stdint.h>

#include "src/util/error.h"

#define SLURM_CAN_PREPEND (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0))

struct hook_context {
    spank_t spank;
    const char *value; /* the value of --rankrun; empty if there is none */
    int site_count;
    char **site_arguments; /* from plugstack.conf */
};

typedef int hook_f(const struct hook_context *ctx, struct error *error);

/* Whether the user asked for PyTorch's variables in place of the launcher. */
bool context_wants_env(const struct hook_context *ctx);

/*
 * Returns false for a batch script, salloc's shell and the extern step, which
 * adopts ssh logins.
 */
bool context_step_id(const struct hook_context *ctx, uint32_t *step_id);

/*
 * These act on the job's variables, on a node. Setting one invalidates the list
 * that context_env has returned.
 */
char *const *context_env(const struct hook_context *ctx);
int context_setenv(const struct hook_context *ctx, const char *name,
                   const char *value, struct error *error);

#endif
