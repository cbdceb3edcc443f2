/*
 * What attempt.c, which moves through the stages, shares with keeper_events.c,
 * which handles the workers' starts and exits.
 */
#ifndef RANKRUN_LAUNCHER_ATTEMPT_STATE_H
#define RANKRUN_LAUNCHER_ATTEMPT_STATE_H

#include "launcher/attempt/attempt.h"
#include "launcher/attempt/keeper_link.h"
#include "launcher/attempt/workspace.h"

/* attempt.c has the table of legal moves. */
enum attempt_stage {
    STAGE_NEW,
    STAGE_OPENING,  /* a thread makes the workspace, and owns it meanwhile */
    STAGE_READY,    /* waiting for attempt_allow_start */
    STAGE_STARTING, /* waiting for the keeper to start */
    STAGE_RUNNING,  /* the keeper lives, and takes commands */
    STAGE_DRAINING, /* the keeper has exited, or there never was one */
    STAGE_CLOSING,  /* a thread removes the workspace, and owns it meanwhile */
    STAGE_COUNT,
};

struct attempt {
    struct event_base *base;
    const struct node_context *node;
    const char *log_folder;
    /* The run_state that started the attempt. */
    struct message initial_state;
    struct services *services;
    struct attempt_handlers handlers;
    enum attempt_stage stage;
    struct event *advance_timer; /* runs advance_cb */

    struct workspace workspace;
    struct error open_error;
    bool open_failed;
    bool may_start;
    char *master_addr;
    char *gloo_interface;

    struct preloader *preloader; /* or NULL */
    struct keeper_link *keeper;  /* NULL before STAGE_STARTING */
    int *start_errors;           /* by worker */
    pid_t *pids;                 /* by worker; 0 unless it runs */
    int alive;
    int pending_analyses;
    struct error_records *error_records; /* the launcher's */
    bool exit_reported;

    int64_t stop_ms;
    int stop_signal;
    /*
     * When the last lease ends, for a keeper that has yet to start; or NEVER.
     */
    int64_t lease_deadline_ms;
    bool paused;
    bool ending; /* KEEPER_STOP or KEEPER_RELEASE has come */
    int stopped_workers;
    bool stuck;

    struct event *output_timer;
    int64_t output_deadline_ms;
    /*
     * A thread that may never return still uses the attempt, so it is not
     * freed.
     */
    bool abandoned;
};

void attempt_handle_keeper_event(const struct keeper_event *event, void *arg);
void attempt_report_failure(struct attempt *attempt,
                            const struct cause *failure);

/* Reports a fault of this node, for which no worker is to blame. */
void attempt_fail_node(struct attempt *attempt, const char *reason);

#endif
