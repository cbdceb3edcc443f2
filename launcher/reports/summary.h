/* How the run began and ended, for people and for programs. */
#ifndef RANKRUN_LAUNCHER_REPORTS_SUMMARY_H
#define RANKRUN_LAUNCHER_REPORTS_SUMMARY_H

#include <jansson.h>

#include "launcher/common/node_context.h"
#include "src/auth/handshake.h"

void verdict_print_start(const struct setup *setup, const struct order *order,
                         enum rule rule);

void verdict_print_cause(const struct cause *cause);
void verdict_print(const struct order *verdict);

/* Indented, as the details of the line before. */
void verdict_print_lines(const char *text);

json_t *verdict_describe_cause(const struct cause *cause);
void verdict_write_report(const struct plan *plan, const struct order *verdict,
                          json_t *stragglers);

#endif
