/* Gets the probe, which is built into the binary, into Python workers. */
#ifndef RANKRUN_LAUNCHER_COMMON_PYTHON_FILES_H
#define RANKRUN_LAUNCHER_COMMON_PYTHON_FILES_H

#include "launcher/common/embedded.h"
#include "src/util/strv.h"

/* Writes the probe into an existing private folder. Fails with errno. */
int probe_install(const char *folder);

/* Writes other built-in sources in the same way. */
int probe_install_files(const char *folder, const struct embedded_file *files);

/* Makes Python run the folder's sitecustomize, which then undoes this. */
void probe_prepend_python_path(struct strv *env, const char *folder);

/*
 * Makes a Python that starts with this environment load the probe from the
 * folder. The files that it writes have names that start with stem, a path.
 * Both paths are absolute. Set MASTER_PORT and PYTHONPATH in env first.
 */
void probe_enable(struct strv *env, const char *folder, const char *stem);

#endif
