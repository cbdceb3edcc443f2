/*
 * The checks themselves. Any of them may block for ever on a broken node, so
 * each runs in a forked process, and prints the lines of check_lines.h.
 */
#ifndef RANKRUN_HEALTH_CHECKS_H
#define RANKRUN_HEALTH_CHECKS_H

#include "src/health/check_lines.h"
#include "src/util/strv.h"

/* Prints one line, without stdio's buffer, which is the parent's too. */
void check_print(const char *word, const char *format, ...) PRINTF_LIKE(2);

/* were_active names each port that an earlier check has found active. */
void check_infiniband(const struct strv *were_active);

/* env is the workers' environment, in these three. */
void check_folders(char *const *env);
void check_with_command(const char *command, char *const *env,
                        const char *timeout);

/* Becomes rankrun-nvml, and returns only if there is no use or way to. */
void check_gpus(char *const *env);

#endif
