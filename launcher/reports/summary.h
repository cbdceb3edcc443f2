/* The lines that say how the run began and ended, and the --report file. */
#ifndef RANKRUN_LAUNCHER_REPORTS_SUMMARY_H
#define RANKRUN_LAUNCHER_REPORTS_SUMMARY_H

#include <jansson.h>

#include "launcher/common/node_context.h"
#include "src/auth/handshake.h"

void summary_print_start(const struct node_context *node,
                         const struct run_state *run, const char *master_addr,
                         enum auth_method method);

void summary_print_cause(const struct cause *cause);
void summary_print(const struct run_state *verdict);

/* Prints the lines indented, as the details of the line before. */
void summary_print_lines(const char *text);

json_t *summary_describe_cause(const struct cause *cause);

/* findings holds the report's fields that the verdict lacks. */
void summary_write_report(const struct plan *plan,
                          const struct run_state *verdict, json_t *findings);

#endif
