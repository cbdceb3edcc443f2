/* Reads the files in which a failed worker has recorded why it failed. */
#ifndef RANKRUN_POSTMORTEM_POSTMORTEM_H
#define RANKRUN_POSTMORTEM_POSTMORTEM_H

#include <stdbool.h>
#include <stdint.h>

/* Each text is valid UTF-8, cut to fit a control message, or NULL. */
#define POSTMORTEM_MESSAGE_MAX_BYTES 2048
#define POSTMORTEM_TRACEBACK_MAX_BYTES 16384

/* What a failure says about the rank's collectives. */
enum collective_failure {
    NOT_IN_COLLECTIVE,
    /* Another thread aborted it, as NCCL's watchdog does wherever Python is. */
    ABORTED_BY_THREAD,
    /* A collective or the store raised an error other than a timeout. */
    FAILED_IN_COLLECTIVE,
    /* A timeout or another thread ended its wait for other ranks. */
    ENDED_WHILE_WAITING,
};

struct postmortem {
    char *message;   /* as in "ValueError: batch is empty" */
    char *file;      /* the innermost frame of the user's own code */
    int line;        /* 0 if unknown */
    char *traceback; /* of the exception, or the stack at a fatal signal */
    bool peer_error; /* the exception only says that a peer went away */
    bool is_caught;  /* so Python may not have printed its traceback */
    enum collective_failure in_collective;
    int64_t age_ms; /* since the exception; 0 if unknown */
};

/*
 * Reads what the probe wrote under probe_stem, and torchelastic's error file.
 * Either may be NULL, missing or broken.
 */
void postmortem_read(struct postmortem *result, const char *probe_stem,
                     const char *error_file);
void postmortem_clear(struct postmortem *result);

/* Returns the text of a worker's error file, or NULL. path may be NULL. */
char *postmortem_load_error_file(const char *path);

/*
 * Writes that text with message.errorCode added, as torchrun does for its own
 * TORCHELASTIC_ERROR_FILE. A broken text is skipped. Fails with errno only if
 * the file cannot be written.
 */
int postmortem_write_error_file(const char *path, const char *text,
                                int exit_code);

/*
 * Returns how many processes of our cgroup the kernel has killed for lack of
 * memory, or -1 if unknown. root is put before /proc and /sys, and is "" for
 * this machine.
 */
long postmortem_count_oom_kills(const char *root);

#endif
