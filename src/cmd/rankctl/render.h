/* Prints runs on stdout: as tables for people, or as JSON for --json. */
#ifndef RANKRUN_CMD_RANKCTL_RENDER_H
#define RANKRUN_CMD_RANKCTL_RENDER_H

#include "src/cmd/rankctl/query.h"

void table_print_list(const struct found_run *runs);
void table_print_status(const struct found_run *run);

void table_print_progress(const struct found_run *run);
void table_print_stacks(const struct found_run *run);

void json_print_stacks(const struct found_run *run);
void json_print_list(const struct found_run *runs);
void json_print_status(const struct found_run *run);

#endif
