/* Prints each rank's steps and own time, and the ranks' stacks, for people. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/cmd/rankctl/render.h"
#include "src/util/str.h"
#include "src/util/table.h"
#include "src/util/xalloc.h"

/*
 * With more ranks than this, each row shows a node's slowest rank. With more
 * nodes than this, only the slowest nodes get a row.
 */
#define MAX_ROWS 32
#define BAR_WIDTH 20

struct row {
    const char *node;
    int rank;
    struct rank_status progress;
};

struct rows {
    struct row *items;
    size_t count;
};

static void add(struct rows *rows, struct row row, bool by_node)
{
    struct row *last = rows->count ? &rows->items[rows->count - 1] : NULL;

    if (by_node && last && streq(last->node, row.node)) {
        if (row.progress.own_us > last->progress.own_us ||
            (row.progress.own_us == last->progress.own_us &&
             row.progress.step < last->progress.step))
            *last = row;
        return;
    }
    rows->items = xreallocarray(rows->items, rows->count + 1, sizeof(row));
    rows->items[rows->count++] = row;
}

static struct rows list_rows(const struct found_run *run, bool by_node)
{
    struct rows rows = {0};

    for (size_t i = 0; i < run->count; i++) {
        const struct member_status *member = &run->members[i].member_status;
        struct row row = {.node = member->node, .rank = member->first_rank};

        for (size_t j = 0; j < member->ranks.count; j++, row.rank++) {
            row.progress = member->ranks.items[j];
            add(&rows, row, by_node);
        }
    }
    return rows;
}

static int compare_slowest_first(const void *a, const void *b)
{
    const struct row *left = a, *right = b;

    if (left->progress.own_us != right->progress.own_us)
        return left->progress.own_us > right->progress.own_us ? -1 : 1;
    return left->rank - right->rank;
}

static void add_cells(struct strv *cells, const struct row *row, long most_us)
{
    const struct rank_status *progress = &row->progress;
    char bar[BAR_WIDTH + 1] = "";

    strv_pushf(cells, "%d", row->rank);
    strv_push(cells, row->node);
    strv_pushf(cells, "%" PRId64, progress->step);
    if (progress->own_us == 0) {
        strv_push(cells, "-");
        return;
    }
    memset(bar, '#', (progress->own_us * BAR_WIDTH + most_us / 2) / most_us);
    strv_pushf(cells, "%-*s %.1f ms%s", BAR_WIDTH, bar,
               (double)progress->own_us / 1000,
               progress->straggler ? ", straggler" : "");
}

void table_print_progress(const struct found_run *run)
{
    const struct run_status *status = &run->status.run_status;
    bool by_node = status->world_size > MAX_ROWS;
    struct strv cells = {0};
    long most_us = 1;

    if (status->step == 0)
        return;
    printf("\nstep %" PRId64, status->step);
    if (status->step_us)
        printf(", %.3g steps/s\n", 1e6 / (double)status->step_us);
    else
        printf(", last progress %s ago\n", age_label(status->quiet_ms).text);

    struct rows rows = list_rows(run, by_node);
    if (rows.count > MAX_ROWS)
        qsort(rows.items, rows.count, sizeof(struct row),
              compare_slowest_first);
    for (size_t i = 0; i < rows.count; i++)
        most_us = MAX(most_us, rows.items[i].progress.own_us);
    strv_split(&cells, by_node ? "SLOWEST RANK" : "RANK", ",");
    strv_split(&cells, "NODE,STEP,OWN TIME", ",");

    size_t columns = cells.count;
    for (size_t i = 0; i < MIN(rows.count, MAX_ROWS); i++)
        add_cells(&cells, &rows.items[i], most_us);
    table_print(&cells, columns);
    if (rows.count > MAX_ROWS)
        printf("and %zu nodes that are no slower\n", rows.count - MAX_ROWS);
    free(rows.items);
}

static void print_last_collective(const struct last_collective *last)
{
    char *line = xasprintf("  rank%s %s last called %s",
                           strpbrk(last->rank_ranges, ",-") ? "s" : "",
                           last->rank_ranges, last->text);

    table_print_line(line);
    free(line);
}

void table_print_stacks(const struct found_run *run)
{
    const struct run_status *status = &run->status.run_status;
    char *heading =
        status->stalled
            ? xasprintf("run %s: no progress for %s: %s", status->run_id,
                        age_label(status->quiet_ms).text, status->finding)
            : xasprintf("run %s: %s", status->run_id,
                        status->finding ? status->finding
                                        : "no stacks, as its coordinator is "
                                          "out of reach");

    table_print_line(heading);
    free(heading);
    for (size_t i = 0; i < run->count; i++) {
        const struct stack *group = &run->members[i].stack;
        struct strv frames = {0};

        putchar('\n');
        table_print_line(group->summary ? group->summary : "");
        strv_split(&frames, group->frames ? group->frames : "", "\n");
        for (size_t j = 0; j < frames.count; j++) {
            fputs("    ", stdout);
            table_print_line(frames.items[j]);
        }
        strv_clear(&frames);
        for (size_t j = 0; j < group->collectives.count; j++)
            print_last_collective(&group->collectives.items[j]);
    }
}
