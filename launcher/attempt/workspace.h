/* An attempt's folders, files and output streams. These calls block. */
#ifndef RANKRUN_LAUNCHER_ATTEMPT_WORKSPACE_H
#define RANKRUN_LAUNCHER_ATTEMPT_WORKSPACE_H

#include "launcher/common/node_context.h"
#include "src/output/output.h"
#include "src/wire/message.h"

/*
 * Makes the folder that holds this launcher's logs over all attempts. Sets it
 * to NULL where no file is to be kept.
 */
int log_folder_create(const struct plan *plan, char **folder,
                      struct error *error);

/* A string is NULL, and a list is empty, if its folder could not be made. */
struct workspace {
    const char
        *parent_folder; /* if set, the first choice for holding the next */
    char *temporary_folder;
    const char *probe_folder;
    struct strv probe_stems; /* by worker */
    struct strv error_files;
    struct output *output;
    bool *stderr_hidden;
    bool keeps_logs;
    long oom_kills; /* before the workers started */
};

/* Whether it fails or not, the workspace needs workspace_close. */
int workspace_open(struct workspace *workspace, const struct node_context *node,
                   const char *log_folder, const struct run_state *run,
                   struct error *error);

/*
 * Returns the path of a worker's stderr.log that outlasts the attempt, even if
 * the other logs do not. Returns NULL if there is no such file.
 */
char *workspace_keep_stderr(const struct workspace *workspace,
                            const struct plan *plan, int worker);

/* Waits for the workers' last output, and removes the temporary folder. */
void workspace_close(struct workspace *workspace);

#endif
