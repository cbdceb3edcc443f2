/* Runs a program that talks to Slurm, and collects what it prints. */
#ifndef RANKRUN_SLURM_CAPTURE_H
#define RANKRUN_SLURM_CAPTURE_H

#include <stdbool.h>

/*
 * This call blocks. Returns NULL and errno if the program cannot be started. It
 * gives no exit status, since the launcher's loop may reap the program first.
 * input is the program's stdin, or NULL to leave it ours.
 */
char *capture_output(char *const *argv, char *const *env, const char *input,
                     bool with_stderr);

#endif
