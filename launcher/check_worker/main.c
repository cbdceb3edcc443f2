#include "launcher/check_worker/main.h"

#include <event2/event.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "launcher/check_worker/state.h"
#include "launcher/check_worker/tcp.h"
#include "src/health/check_lines.h"
#include "src/health/checker.h"
#include "src/util/exit_codes.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"
#include "src/wire/json_text.h"

static void checked_cb(void *base)
{
    event_base_loopbreak(base);
}

static json_t *run_health_checks(char **argv)
{
    struct event_base *base = xcheck(event_base_new());
    struct health_checker *checker = health_checker_create(
        base,
        (struct health_settings){
            .env = environ,
            .checks_host = true,
            .checks_gpus = true,
            .command = *argv[CHECK_COMMAND] ? argv[CHECK_COMMAND] : NULL,
            .timeout_ms = strtoll(argv[CHECK_TIMEOUT_MS], NULL, 10)},
        checked_cb, base);

    health_checker_start(checker);
    event_base_dispatch(base);

    struct node_health health = health_checker_result(checker);
    const char *problem = health_checker_nvml_problem(checker);
    json_t *facts = xcheck(json_pack(
        "{si so so so so so}", "fault", health.fault, "finding",
        json_text(health.finding), "driver", json_text(health.driver), "ports",
        json_text(health.ports), "gpu_models",
        json_text(health_checker_fact(checker, LINE_GPU_MODELS)), "gpu_note",
        json_text(problem ? problem
                          : health_checker_fact(checker, LINE_GPU_NOTE))));
    health_checker_destroy(checker);
    event_base_free(base);
    return facts;
}

static json_t *describe_own_node(struct check_state *state, char **argv)
{
    union address address = {0};
    json_t *facts = run_health_checks(argv);

    address_parse(argv[CHECK_ADDRESS], &address);
    tcp_accept_all(tcp_listen(&address));
    json_object_set_new(facts, "node", json_text(argv[CHECK_NODE]));
    json_object_set_new(facts, "address", json_text(argv[CHECK_ADDRESS]));
    json_object_set_new(facts, "port", json_integer(address_port(&address)));
    json_object_set_new(facts, "torch_gpus",
                        json_integer(pytorch_count_gpus(&state->pytorch)));
    return facts;
}

/* Rates can be compared only if all pairs use the same method. */
static void read_nodes(struct check_state *state, json_t *all_facts)
{
    int fewest_gpus = INT_MAX;

    state->count = (int)json_array_size(all_facts);
    state->nodes = xcalloc(state->count, sizeof(*state->nodes));
    for (int rank = 0; rank < state->count; rank++) {
        struct checked_node *node = &state->nodes[rank];
        json_t *facts = node->facts = json_array_get(all_facts, rank);

        node->name = check_fact(node, "node");
        address_parse(check_fact(node, "address"), &node->address);
        address_set_port(&node->address, (int)json_integer_value(
                                             json_object_get(facts, "port")));
        if (check_fact(node, "finding"))
            check_add_finding(
                node, json_integer_value(json_object_get(facts, "fault")), "%s",
                check_fact(node, "finding"));
        fewest_gpus = MIN(fewest_gpus, check_torch_gpus(node));
    }
    state->method = fewest_gpus < 0    ? "tcp"
                    : fewest_gpus == 0 ? "gloo"
                                       : "nccl";
}

int check_worker_main(char **argv)
{
    static struct check_state state;

    for (int i = 0; i < CHECK_ARGUMENT_COUNT; i++)
        if (!argv[i])
            return EXIT_USAGE;
    if (!parse_int(getenv("RANK"), 0, INT_MAX, &state.rank))
        return EXIT_USAGE;
    pytorch_start(&state.pytorch, argv[CHECK_PYTHON]);
    read_nodes(&state, check_all_gather(describe_own_node(&state, argv)));
    pairs_test_connections(&state);
    pairs_test_rates(&state);
    if (state.rank == 0)
        results_report(&state, argv[CHECK_EXPECTED_NODES]);
    return EXIT_SUCCESS;
}
