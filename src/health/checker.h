/*
 * Runs the health checks of this node side by side, each under a deadline, and
 * sums up their answers. What has not answered by then is unknown, and not bad.
 */
#ifndef RANKRUN_HEALTH_CHECKER_H
#define RANKRUN_HEALTH_CHECKER_H

#include "src/wire/health_message.h"

/* No check but the user's command may take longer than this. */
#define BUILT_IN_CHECKS_TIMEOUT_MS 15000

struct event_base;
struct health_checker;

/* The pointers must outlive the checker. */
struct health_settings {
    char *const *argv; /* of main, or NULL */
    char *const *env;  /* of the workers */
    bool checks_host;  /* its ports and folders */
    bool checks_gpus;
    const char *command; /* or NULL */
    int64_t timeout_ms;
};

/*
 * changed is called from the loop when a round has ended, and when an Xid, a
 * late answer or freed GPU memory comes between rounds.
 */
struct health_checker *health_checker_create(struct event_base *base,
                                             struct health_settings settings,
                                             void (*changed)(void *arg),
                                             void *arg);
void health_checker_destroy(struct health_checker *checker);

/* Begins a round, in the place of any that has not ended. */
void health_checker_start(struct health_checker *checker);

/* The strings last until the loop runs again. The round is left at 0. */
struct node_health health_checker_result(struct health_checker *checker);

/* Returns the text of a line from the last round, or NULL. */
const char *health_checker_fact(const struct health_checker *checker,
                                const char *word);

/* Says that NVML hangs or has crashed, if it does so now. Otherwise NULL. */
const char *health_checker_nvml_problem(const struct health_checker *checker);

/* Whether processes that ended before the last round still hold GPU memory. */
bool health_checker_memory_is_held(const struct health_checker *checker);

/* An Xid of the program says nothing about the next attempt's failure. */
void health_checker_forget_program_xid(struct health_checker *checker);

#endif
