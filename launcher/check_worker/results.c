/* Prints the table of --check, and reports its bad nodes. Rank 0 does both. */
#include <stdlib.h>

#include "launcher/check_worker/state.h"
#include "src/slurm/hostlist.h"
#include "src/util/table.h"
#include "src/util/xalloc.h"

/* The facts that have a column, and that are compared between the nodes. */
static const struct {
    const char *key, *heading, *subject;
} columns[] = {
    {"gpu_models", "GPUS", "its GPUs differ"},
    {"driver", "DRIVER", "its driver differs"},
    {"ports", "INFINIBAND", "its active ports differ"},
};

static bool has_joined(const struct check_state *state, const char *name)
{
    for (int rank = 0; rank < state->count; rank++)
        if (streq(state->nodes[rank].name, name))
            return true;
    return false;
}

/*
 * A node that cannot reach the coordinator takes part in no test. If half of
 * the others cannot, and at least two, the coordinator's node is a suspect too.
 */
static void add_missing_nodes(struct check_state *state, const char *expected)
{
    struct strv names = {0};
    int joined = state->count;

    hostlist_expand(expected, &names);
    state->nodes = xreallocarray(state->nodes, joined + names.count,
                                 sizeof(*state->nodes));
    for (size_t i = 0; i < names.count; i++) {
        if (has_joined(state, names.items[i]))
            continue;

        struct checked_node *node = &state->nodes[state->count++];
        *node = (struct checked_node){.name = xstrdup(names.items[i])};
        check_add_finding(node, NODE_FAULT_NETWORK,
                          "it has not joined, or has left: it is down or slow, "
                          "or cannot reach %s",
                          state->nodes[0].name);
    }

    int missing = state->count - joined;
    if (missing >= MAX(joined - 1, 2))
        check_add_finding(&state->nodes[0], NODE_FAULT_NETWORK,
                          "%d nodes have not reached it, so it may be the one "
                          "at fault",
                          missing);
    strv_clear(&names);
}

static const char *find_usual(const struct check_state *state, const char *key)
{
    const char **values = xcalloc(state->count, sizeof(char *));

    for (int rank = 0; rank < state->count; rank++)
        values[rank] = check_fact(&state->nodes[rank], key);

    const char *usual = str_majority(values, state->count);
    free(values);
    return usual;
}

/* What is worth a look, but no finding. */
static void add_notes(struct strv *notes, const struct checked_node *node,
                      const char *const *usual, int most_torch_gpus)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        const char *value = check_fact(node, columns[i].key);

        if (usual[i] && value && !streq(value, usual[i]))
            strv_pushf(notes, "%s from most nodes'", columns[i].subject);
    }
    if (check_fact(node, "gpu_note"))
        strv_push(notes, check_fact(node, "gpu_note"));
    if (node->facts && check_torch_gpus(node) < 0 && most_torch_gpus >= 0)
        strv_push(notes, "PyTorch cannot be imported here");
    else if (node->facts && check_torch_gpus(node) == 0 && most_torch_gpus > 0)
        strv_push(notes, "PyTorch finds no GPU here");
}

static void add_row(struct strv *cells, const struct checked_node *node,
                    const char *const *usual, int most_torch_gpus)
{
    struct strv notes = {0};

    strv_extend(&notes, node->findings.items);
    add_notes(&notes, node, usual, most_torch_gpus);
    strv_push(cells, node->name);
    strv_push(cells, node->fault ? "BAD" : "ok");
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        const char *value = check_fact(node, columns[i].key);

        strv_push(cells, value ? value : "-");
    }
    if (node->best_rate > 0)
        strv_pushf(cells, "%.3f", node->best_rate / 1e9);
    else
        strv_push(cells, "-");
    strv_take(cells, notes.count ? strv_join(&notes, "; ") : xstrdup("-"));
    strv_clear(&notes);
}

static void print_table(const struct check_state *state)
{
    const char *usual[COUNT_OF(columns)];
    int most_torch_gpus = -1;
    struct strv cells = {0};

    strv_split(&cells, "NODE RESULT", " ");
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        usual[i] = find_usual(state, columns[i].key);
        strv_push(&cells, columns[i].heading);
    }
    strv_pushf(&cells, "GB/s (%s)", state->method);
    strv_push(&cells, "NOTES");

    size_t count = cells.count;
    for (int rank = 0; rank < state->count; rank++)
        if (state->nodes[rank].facts)
            most_torch_gpus =
                MAX(most_torch_gpus, check_torch_gpus(&state->nodes[rank]));
    for (int rank = 0; rank < state->count; rank++)
        add_row(&cells, &state->nodes[rank], usual, most_torch_gpus);
    table_print(&cells, count);
    fflush(stdout);
}

void results_report(struct check_state *state, const char *expected)
{
    add_missing_nodes(state, expected);
    print_table(state);
    for (int rank = 0; rank < state->count; rank++)
        if (state->nodes[rank].fault)
            check_report_bad_node(&state->nodes[rank]);
}
