/*
 * What the SPANK plugin hands to the launcher. Before 23.11 Slurm cannot
 * lengthen a task's command line, so it all travels in variables.
 */
#ifndef RANKRUN_CONFIG_SPANK_HANDOFF_H
#define RANKRUN_CONFIG_SPANK_HANDOFF_H

#include "src/config/settings.h"
#include "src/util/strv.h"

/* The arguments are a whole command, to be run as it is. */
#define WRAPPED_VARIABLE "SLURM_RANKRUN_WRAPPED"
/* That command's first word, where the launcher's path has taken its place. */
#define WRAPPED_PROGRAM_VARIABLE "SLURM_RANKRUN_PROGRAM"
#define USER_FLAGS_VARIABLE "SLURM_RANKRUN_FLAGS"
#define SITE_FLAGS_VARIABLE "SLURM_RANKRUN_SITE_FLAGS"

/* Workers get this in place of those. It says that their number is fixed. */
#define WRAPPED_WORKER_VARIABLE "RANKRUN_WORKER_IS_WRAPPED"

/* Applies the flags of --rankrun="FLAGS". Quotes work as in a shell. */
int spank_handoff_apply_user_flags(struct setting settings[OPT_COUNT],
                                   const char *flags, struct error *error);

/* Applies the flags of plugstack.conf, to options that nothing else has set. */
int spank_handoff_apply_site_flags(struct setting settings[OPT_COUNT],
                                   const char *flags, struct error *error);

/* Returns whether the launcher was put in front of a command, and adds that. */
bool spank_handoff_read_command(char *const *argv, char *const *env,
                                struct strv *command);

/* Turns the launcher's variables into a worker's. */
void spank_handoff_hide_variables(struct strv *env, bool wrapped);

#endif
