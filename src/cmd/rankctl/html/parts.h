/* What the files of the page share. Each prints its part on stdout. */
#ifndef RANKRUN_CMD_RANKCTL_HTML_PARTS_H
#define RANKRUN_CMD_RANKCTL_HTML_PARTS_H

#include "src/cmd/rankctl/job_summary.h"

/* Both charts have this time axis, in SVG's units. */
#define CHART_WIDTH 1100
#define PLOT_LEFT 210
#define PLOT_RIGHT 1070
#define AXIS_HEIGHT 24

/* Something that went wrong. The page numbers them from 1. */
struct incident {
    double time;
    const char *kind; /* for people */
    bool ends_attempt;
    int attempt;
    const char *node; /* that is to blame, or NULL */
    char *text;
    const char *details; /* lines, or NULL */
    const char *stack;   /* likewise */
};

struct incidents {
    struct incident *items; /* by time */
    size_t count;
};

/* incidents.c. The result borrows from the job. */
struct incidents incidents_find(const struct logged_job *job);
void incidents_clear(struct incidents *incidents);

/* markup.c. Every text from a log must be printed through this function. */
void html_print_text(const char *text);

/* These CSS classes have the colors. */
extern const char *const time_use_classes[ROW_COUNT];

double chart_x(const struct logged_job *job, double time);

/*
 * Opens the svg element, and draws the time axis below a plot of that height.
 */
void chart_begin(const struct logged_job *job, const char *title, int height);

/* Draws a dot that leads to the incident's entry, with its number if wanted. */
void chart_mark(const struct logged_job *job, const struct incidents *incidents,
                size_t index, double y, bool with_number);

/* node_chart.c and step_chart.c */
void node_chart_print(const struct logged_job *job,
                      const struct incidents *incidents);
void step_chart_print(const struct logged_job *job,
                      const struct incidents *incidents);

#endif
