/*
 * The launcher's own TORCHELASTIC_ERROR_FILE, which tells whoever started it
 * why the run failed. Only the launcher of the worker that the verdict blames
 * writes it: nodes may share the path, and the others know only of victims.
 */
#ifndef RANKRUN_LAUNCHER_ATTEMPT_ERROR_FILE_H
#define RANKRUN_LAUNCHER_ATTEMPT_ERROR_FILE_H

#include "src/config/plan.h"
#include "src/wire/message.h"

/*
 * The error files of this launcher's failed workers in one attempt. A zeroed
 * struct is empty.
 */
struct error_records {
    int attempt;
    struct error_record *list;
};

/* Returns NULL if the launcher was not given the variable. */
const char *error_file_path(const struct plan *plan);

/* Removes what an earlier run has left, as before a requeue. It blocks. */
void error_file_remove_old(const struct plan *plan);

/*
 * Takes over the text, which may be NULL. The first record of a new attempt
 * drops those of the last.
 */
void error_records_add(struct error_records *records, int attempt, int rank,
                       char *text);
void error_records_clear(struct error_records *records);

/* Does nothing unless the verdict blames one of these workers. It blocks. */
void error_file_write(const struct plan *plan,
                      const struct error_records *records,
                      const struct run_state *verdict);

#endif
