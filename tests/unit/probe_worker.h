/* Runs script.py in the scratch folder as a worker, under a real Python. */
#ifndef RANKRUN_TESTS_UNIT_PROBE_WORKER_H
#define RANKRUN_TESTS_UNIT_PROBE_WORKER_H

#include <sys/types.h>

#include "src/postmortem/postmortem.h"
#include "src/util/strv.h"

/*
 * The interpreters in RANKRUN_TEST_PYTHONS, a list like PATH, or else the
 * system's and PyTorch's; only those that have the module. Says if none has.
 */
struct strv pythons_with(const char *module);

/* What workers get besides the probe's variables. */
extern struct strv worker_env;

/* Installs the probe, and makes $PY in a command that interpreter. */
void worker_prepare(const char *python);

/*
 * Starts a shell command, with both streams going to the file NAME.out.
 * The name "plain" leaves the probe out.
 */
pid_t worker_start(const char *name, const char *command);

/* Asserts the exit code, or 128 + the signal. */
void worker_wait(pid_t pid, const char *name, int code);

/* The result lasts until the next call. */
const struct postmortem *worker_postmortem(const char *name);

#endif
