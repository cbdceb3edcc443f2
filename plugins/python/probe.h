/* Gets the probe, which is built into the binary, into Python workers. */
#ifndef PYTHON_PROBE_H
#define PYTHON_PROBE_H

#include "util/strv.h"

/* Writes the probe into an existing private folder. Fails with errno. */
int probe_install(const char *folder);

/*
 * Makes a Python that starts with this environment load the probe from the
 * folder. The files that it writes have names that start with stem, a path.
 * Both paths are absolute. Set MASTER_PORT and PYTHONPATH in env first.
 */
void probe_enable(struct strv *env, const char *folder, const char *stem);

#endif
