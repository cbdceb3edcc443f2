/*
 * Tests pairs of nodes. One pair's result cannot say which of the two is at
 * fault, so each node is tested with several others.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/check_worker/blame.h"
#include "launcher/check_worker/state.h"
#include "launcher/check_worker/tcp.h"
#include "src/slurm/hostlist.h"
#include "src/util/xalloc.h"
#include "src/wire/json_text.h"

#define MAX_PEERS_TO_CONNECT 256
/* This keeps the lists of thousands of nodes within one all-gather. */
#define MAX_FAILURES_TO_SHARE 64
/* More rounds follow the first few only while some node seems slow. */
#define MIN_ROUNDS 3
#define MAX_ROUNDS 7
#define FAILED_TESTS_TO_GIVE_UP 2
#define SLOW_BELOW 0.5 /* of the median */
#define NO_PARTNER (-1)

static char *name_peers(const struct check_state *state, const int *peers,
                        int count)
{
    struct strv names = {0};

    for (int i = 0; i < count; i++)
        strv_push(&names, state->nodes[peers[i]].name);
    strv_sort(&names);

    char *list = hostlist_fold(&names);
    strv_clear(&names);
    return list;
}

static void blame_connections(int rank, const int *peers, int count,
                              const char *problem, void *arg)
{
    struct check_state *state = arg;
    char *names = name_peers(state, peers, count);

    state->nodes[rank].is_cut_off = true;
    check_add_finding(&state->nodes[rank], NODE_FAULT_NETWORK,
                      "TCP connections with %.200s fail: %s", names, problem);
    free(names);
}

/* Returns [[rank, errno], ...] for the peers that we cannot connect to. */
static json_t *connect_to_peers(const struct check_state *state)
{
    int count = MIN(state->count - 1, MAX_PEERS_TO_CONNECT);
    union address peers[MAX_PEERS_TO_CONNECT];
    int results[MAX_PEERS_TO_CONNECT];
    json_t *failures = xcheck(json_array());

    for (int i = 0; i < count; i++)
        peers[i] = state->nodes[(state->rank + 1 + i) % state->count].address;
    tcp_connect_all(peers, count, results);
    for (int i = 0; i < count; i++)
        if (results[i] && json_array_size(failures) < MAX_FAILURES_TO_SHARE)
            json_array_append_new(
                failures,
                json_pack("[ii]", (state->rank + 1 + i) % state->count,
                          results[i]));
    return failures;
}

/*
 * A node may drop the packets of only a few peers, which a few rounds of pairs
 * would miss. Connecting costs little, so each node tries many at once.
 */
void pairs_test_connections(struct check_state *state)
{
    json_t *all = check_all_gather(connect_to_peers(state)), *failures,
           *failure;
    struct failed_pairs pairs = {0};
    size_t rank, i;

    json_array_foreach (all, rank, failures)
        json_array_foreach (failures, i, failure)
            failed_pairs_add(
                &pairs, (int)rank,
                (int)json_integer_value(json_array_get(failure, 0)),
                strerror((int)json_integer_value(json_array_get(failure, 1))));
    failed_pairs_blame(&pairs, state->count, blame_connections, state);
    json_decref(all);
}

/*
 * Pairs the players as a round-robin tournament does, so that each round gives
 * each a new partner. If their number is odd, one has none.
 */
static int partner_of(int player, int players, int round)
{
    int circle = players % 2 ? players : players - 1;
    int fixed = round % circle;

    if (player == circle)
        return fixed;
    if (player != fixed)
        return (2 * fixed - player + circle) % circle;
    return circle < players ? circle : NO_PARTNER;
}

static bool is_given_up(const struct check_state *state, int rank)
{
    return state->nodes[rank].failed_tests >= FAILED_TESTS_TO_GIVE_UP;
}

/* Returns each rank's partner. A lone node tests its GPUs among themselves. */
static int *choose_partners(const struct check_state *state, int round)
{
    int *partners = xcalloc(state->count, sizeof(int));
    int *players = xcalloc(state->count, sizeof(int)), count = 0;

    for (int rank = 0; rank < state->count; rank++) {
        partners[rank] = NO_PARTNER;
        if (!state->nodes[rank].is_cut_off)
            players[count++] = rank;
    }
    if (count == 1 && round == 0 && streq(state->method, "nccl"))
        partners[players[0]] = players[0];
    for (int i = 0; i < count; i++) {
        int other = partner_of(i, count, round);

        if (other != NO_PARTNER && !is_given_up(state, players[i]) &&
            !is_given_up(state, players[other]))
            partners[players[i]] = players[other];
    }
    free(players);
    return partners;
}

static int processes_of(const struct check_state *state, int rank)
{
    return streq(state->method, "nccl") ? check_torch_gpus(&state->nodes[rank])
                                        : 1;
}

static double run_all_reduce(struct check_state *state, int partner,
                             const union address *host, struct error *error)
{
    int own = processes_of(state, state->rank);
    int others = partner == state->rank ? 0 : processes_of(state, partner);

    return pytorch_measure(
        &state->pytorch,
        json_pack("{ss ss si si si si}", "backend", state->method, "host",
                  address_label(host).text, "port", address_port(host),
                  "first_rank", state->rank <= partner ? 0 : others,
                  "processes", own, "world_size", own + others),
        error);
}

/* Returns our rate, our problem or null. The lower rank is the pair's host. */
static json_t *test_with(struct check_state *state, int partner)
{
    bool is_host = partner >= state->rank, is_tcp = streq(state->method, "tcp");
    union address host = state->nodes[state->rank].address;
    int listener = is_host ? tcp_listen(&host) : -1;
    json_t *ports = check_all_gather(json_integer(address_port(&host)));
    struct error error;

    if (!is_host && partner != NO_PARTNER) {
        host = state->nodes[partner].address;
        address_set_port(
            &host, (int)json_integer_value(json_array_get(ports, partner)));
    }
    json_decref(ports);
    if (partner == NO_PARTNER)
        return json_null();
    /* PyTorch binds the port by itself. */
    if (!is_tcp && listener >= 0)
        close(listener);

    double rate = is_tcp ? tcp_measure(listener, &host, &error)
                         : run_all_reduce(state, partner, &host, &error);
    if (is_tcp && listener >= 0)
        close(listener);
    return rate < 0 ? json_text(error.text) : json_real(rate);
}

/* A pair is as fast as its slower direction. */
static void add_results(struct check_state *state, const int *partners,
                        const json_t *results, struct failed_pairs *pairs)
{
    for (int rank = 0; rank < state->count; rank++) {
        struct checked_node *node = &state->nodes[rank];

        if (partners[rank] == NO_PARTNER)
            continue;

        const json_t *own = json_array_get(results, rank);
        const json_t *other = json_array_get(results, partners[rank]);
        if (json_is_string(own))
            failed_pairs_add(pairs, rank, partners[rank],
                             json_string_value(own));
        node->failed_tests += json_is_string(own) || json_is_string(other);
        node->best_rate = MAX(node->best_rate, MIN(json_number_value(own),
                                                   json_number_value(other)));
    }
}

static int compare_rates(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) -
           (*(const double *)a < *(const double *)b);
}

static double median_rate(const struct check_state *state)
{
    double *rates = xcalloc(state->count, sizeof(double));
    int count = 0;

    for (int rank = 0; rank < state->count; rank++)
        if (state->nodes[rank].best_rate > 0)
            rates[count++] = state->nodes[rank].best_rate;
    qsort(rates, count, sizeof(double), compare_rates);

    double median = rates[count / 2];
    free(rates);
    return median;
}

/* A healthy node is fast with any healthy partner, so its best rate counts. */
static bool is_slow(const struct checked_node *node, double median)
{
    return node->best_rate > 0 && node->best_rate < SLOW_BELOW * median;
}

static bool some_node_is_slow(const struct check_state *state)
{
    double median = median_rate(state);

    for (int rank = 0; rank < state->count; rank++)
        if (is_slow(&state->nodes[rank], median))
            return true;
    return false;
}

static void blame_tests(int rank, const int *peers, int count,
                        const char *problem, void *arg)
{
    struct check_state *state = arg;
    char *names = name_peers(state, peers, count);

    check_add_finding(
        &state->nodes[rank], NODE_FAULT_NETWORK, "%s with %.200s fails: %s",
        streq(state->method, "tcp") ? "a transfer" : "an all-reduce",
        peers[0] == rank ? "its own GPUs" : names, problem);
    free(names);
}

void pairs_test_rates(struct check_state *state)
{
    json_t *rounds = xcheck(json_array()); /* these own the problems' texts */
    struct failed_pairs pairs = {0};

    for (int round = 0;
         round < (some_node_is_slow(state) ? MAX_ROUNDS : MIN_ROUNDS);
         round++) {
        int *partners = choose_partners(state, round);
        json_t *results =
            check_all_gather(test_with(state, partners[state->rank]));

        add_results(state, partners, results, &pairs);
        json_array_append_new(rounds, results);
        free(partners);
    }
    failed_pairs_blame(&pairs, state->count, blame_tests, state);
    json_decref(rounds);

    double median = median_rate(state);
    for (int rank = 0; rank < state->count; rank++)
        if (is_slow(&state->nodes[rank], median))
            check_add_finding(
                &state->nodes[rank], NODE_FAULT_NETWORK,
                "its link is slow: at best %.2g%% of the median rate",
                100 * state->nodes[rank].best_rate / median);
}
