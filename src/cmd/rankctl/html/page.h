/*
 * The page of rankctl summary --html. It has no script and loads nothing, so it
 * can be mailed, and opens without a network.
 */
#ifndef RANKRUN_CMD_RANKCTL_HTML_PAGE_H
#define RANKRUN_CMD_RANKCTL_HTML_PAGE_H

#include "src/cmd/rankctl/logged_jobs.h"

void page_print(const struct logged_jobs *jobs);

#endif
