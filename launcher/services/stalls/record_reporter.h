/*
 * Gives each worker a record for its collectives, tells the coordinator how far
 * each has come, and answers its questions. It compares nothing itself.
 */
#ifndef RANKRUN_LAUNCHER_STALLS_RECORD_REPORTER_H
#define RANKRUN_LAUNCHER_STALLS_RECORD_REPORTER_H

#include "launcher/services/service.h"

struct record_reporter;

struct record_reporter *
record_reporter_create(const struct service_context *context);
void record_reporter_destroy(struct record_reporter *reporter);

/* Answers CALL_COLLECTIVE_RECORD. */
void record_reporter_add(struct record_reporter *reporter,
                         const struct api_call *call);

void record_reporter_answer(struct record_reporter *reporter,
                            const struct record_question *question);

/* Reports at once whatever has changed. */
void record_reporter_flush(struct record_reporter *reporter);

/* These follow the service's hooks of the same names. */
void record_reporter_on_worker_exited(struct record_reporter *reporter,
                                      int worker, int status);
void record_reporter_on_stop(struct record_reporter *reporter);
void record_reporter_on_disconnect(struct record_reporter *reporter);
void record_reporter_on_reconnect(struct record_reporter *reporter);
bool record_reporter_delays_close(const struct record_reporter *reporter);

#endif
