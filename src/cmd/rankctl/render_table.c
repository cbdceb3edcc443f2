/* Prints the list of runs, and one run's nodes, as tables for people. */
#include <stdlib.h>
#include <string.h>

#include "src/cmd/rankctl/debug.h"
#include "src/cmd/rankctl/render.h"
#include "src/slurm/hostlist.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/table.h"
#include "src/util/xalloc.h"

/* Up to this many nodes, each node has a row. With more, each state has one. */
#define UNFOLDED_MAX_NODES 16
#define CELL_MAX_BYTES 48

void table_print_list(const struct found_run *runs)
{
    struct strv cells = {0};

    bool has_owners = runs && runs->status.run_status.uid;

    strv_split(&cells,
               has_owners ? "RUN STATE NODES RANKS ATTEMPT AGE SCRIPT UID"
                          : "RUN STATE NODES RANKS ATTEMPT AGE SCRIPT",
               " ");

    size_t columns = cells.count;
    for (; runs; runs = runs->next) {
        const struct run_status *status = &runs->status.run_status;

        strv_push(&cells, status->run_id);
        strv_push(&cells, status->state);
        strv_pushf(&cells, "%d/%d", status->nodes, status->max_nodes);
        strv_take(&cells, status->world_size
                              ? xasprintf("%d", status->world_size)
                              : xstrdup("-"));
        strv_pushf(&cells, "%d", status->attempt);
        strv_push(&cells, age_label(status->age_ms).text);
        strv_push(&cells, status->script);
        if (has_owners)
            strv_push(&cells, status->uid ? status->uid : "-");
    }
    table_print(&cells, columns);
}

/* The members of one row. */
struct member_group {
    const char *state;
    int node_rank;
    struct strv nodes;
    struct strv ranges;
    int first_rank, end_rank; /* of the range that is still growing */
    int64_t silent_ms;
};

static void end_range(struct member_group *group)
{
    if (group->end_rank - group->first_rank == 1)
        strv_pushf(&group->ranges, "%d", group->first_rank);
    else if (group->end_rank > group->first_rank)
        strv_pushf(&group->ranges, "%d-%d", group->first_rank,
                   group->end_rank - 1);
}

static void group_add(struct member_group *group,
                      const struct member_status *member)
{
    const struct strv *nodes = &group->nodes;

    if (nodes->count == 0 ||
        !streq(nodes->items[nodes->count - 1], member->node))
        strv_push(&group->nodes, member->node);
    group->silent_ms = MAX(group->silent_ms, member->silent_ms);
    if (member->first_rank < 0)
        return;
    if (member->first_rank != group->end_rank) {
        end_range(group);
        group->first_rank = member->first_rank;
    }
    group->end_rank = member->first_rank + member->workers;
}

static char *cut_to_fit(char *text)
{
    char *cut = strlen(text) > CELL_MAX_BYTES
                    ? xasprintf("%.*s...", CELL_MAX_BYTES - 3, text)
                    : xstrdup(*text ? text : "-");

    free(text);
    return cut;
}

static void add_row(struct strv *cells, struct member_group *group, int attempt)
{
    end_range(group);
    strv_take(cells, cut_to_fit(hostlist_fold(&group->nodes)));
    strv_take(cells, cut_to_fit(strv_join(&group->ranges, ",")));
    strv_push(cells, group->state);
    strv_pushf(cells, "%d", attempt);
    strv_pushf(cells, "%s ago", age_label(group->silent_ms).text);
    strv_clear(&group->nodes);
    strv_clear(&group->ranges);
}

static bool belongs(const struct member_group *group,
                    const struct member_status *member, bool folded)
{
    return streq(group->state, member->state) &&
           (folded || (group->node_rank == member->node_rank &&
                       streq(group->nodes.items[0], member->node)));
}

static void print_members(const struct found_run *run)
{
    const struct run_status *status = &run->status.run_status;
    struct member_group *groups = xcalloc(run->count, sizeof(*groups));
    struct strv cells = {0};
    size_t count = 0;

    for (size_t i = 0; i < run->count; i++) {
        const struct member_status *member = &run->members[i].member_status;
        size_t at = 0;

        while (at < count && !belongs(&groups[at], member,
                                      status->nodes > UNFOLDED_MAX_NODES))
            at++;
        if (at == count)
            groups[count++] = (struct member_group){
                .state = member->state, .node_rank = member->node_rank};
        group_add(&groups[at], member);
    }
    strv_split(&cells, "NODES RANKS STATE ATTEMPT HEARTBEAT", " ");

    size_t columns = cells.count;
    for (size_t i = 0; i < count; i++)
        add_row(&cells, &groups[i], status->attempt);
    table_print(&cells, columns);
    free(groups);
}

static void print_bad_nodes(const struct bad_node_list *list)
{
    struct strv cells = {0};

    if (list->count == 0)
        return;
    strv_split(&cells, "BAD NODE,ACTION,REASON", ",");

    size_t columns = cells.count;
    for (size_t i = 0; i < list->count; i++) {
        strv_push(&cells, list->items[i].node);
        strv_push(&cells, node_action_name(list->items[i].action));
        strv_push(&cells, list->items[i].reason);
    }
    table_print(&cells, columns);
}

static void print_breakpoints(const struct found_run *run)
{
    char *ranks = debug_list_ranks(run);
    char *line =
        xasprintf("ranks at a breakpoint: %s; see rankctl debug", ranks);

    if (*ranks)
        table_print_line(line);
    free(line);
    free(ranks);
}

void table_print_status(const struct found_run *run)
{
    const struct run_status *status = &run->status.run_status;
    struct strbuf line;

    strbuf_open(&line);
    fprintf(line.stream, "run %s (%s): %s, started %s ago", status->run_id,
            status->script, status->state, age_label(status->age_ms).text);
    if (status->world_size)
        fprintf(line.stream, "; %d rank%s on %d node%s", status->world_size,
                str_plural(status->world_size), status->nodes,
                str_plural(status->nodes));
    if (status->max_restarts)
        fprintf(line.stream, "; %d of %d restarts used", status->restarts,
                status->max_restarts);
    table_print_line(strbuf_close(&line));
    free(line.bytes);
    if (status->note && status->attempt > 0 &&
        (streq(status->state, "running") || streq(status->state, "starting")))
        fputs("the latest failure: ", stdout);
    if (status->note)
        table_print_line(status->note);
    if (run->count > 0)
        print_members(run);
    print_bad_nodes(&status->bad_nodes);
    print_breakpoints(run);
    table_print_progress(run);
}
