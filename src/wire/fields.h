/*
 * A table of fields ties a message's struct to its JSON object. From that one
 * table, codec.c encodes, decodes, compares, copies and frees the struct.
 * Define OWNER as the struct's tag around each table. A field's name in C is
 * its key in JSON, so renaming a field changes the protocol.
 */
#ifndef RANKRUN_WIRE_FIELDS_H
#define RANKRUN_WIRE_FIELDS_H

#include <limits.h>
#include <stddef.h>

#include "src/util/limits.h"
#include "src/wire/lists.h"

enum field_type {
    FIELD_END,
    FIELD_INT,
    FIELD_INT64,
    FIELD_BOOL,
    FIELD_STRING,
    FIELD_STRUCT,
    FIELD_LIST,
};

struct field {
    enum field_type type;
    const char *name;
    size_t offset;
    int64_t min, max;           /* the range of a number */
    bool required;              /* a string that must be present */
    const struct field *fields; /* a struct's table, or a list's item */
    size_t item_size;           /* of a list */
};

#define MAX_MS (1LL << 40)
/* This leaves room to add a node's workers to a count without overflow. */
#define MAX_COUNT (INT_MAX - MAX_WORKERS_PER_NODE - 1)

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#define MEMBER(key) (((struct OWNER *)0)->key)
#define FIELD(key, kind) \
    .type = kind, .name = #key, .offset = offsetof(struct OWNER, key)
/* This does not compile unless the member has that C type. */
#define TYPED(key, c_type, kind) FIELD(key, _Generic(MEMBER(key), c_type: kind))

#define INT(key, low, high) {TYPED(key, int, FIELD_INT), .min = low, .max = high}
#define COUNT(key) INT(key, 0, MAX_COUNT)
#define PORT(key) INT(key, 0, MAX_PORT)
#define INT64(key, low) \
    {TYPED(key, int64_t, FIELD_INT64), .min = low, .max = MAX_MS}
#define BOOL(key) {TYPED(key, bool, FIELD_BOOL)}
#define STRING(key) {TYPED(key, const char *, FIELD_STRING)}
#define REQUIRED_STRING(key) \
    {TYPED(key, const char *, FIELD_STRING), .required = true}
#define STRUCT(key, table) {FIELD(key, FIELD_STRUCT), .fields = table}

#define ITEMS(key, ...) \
    .fields = &(const struct field){__VA_ARGS__}, \
    .item_size = sizeof(*MEMBER(key).items)
#define INTS(key, low, high) {TYPED(key, struct int_list, FIELD_LIST), \
    ITEMS(key, FIELD_INT, .min = low, .max = high)}
#define INT64S(key) {TYPED(key, struct int64_list, FIELD_LIST), \
    ITEMS(key, FIELD_INT64, .max = MAX_MS)}
#define STRINGS(key) {TYPED(key, struct str_list, FIELD_LIST), \
    ITEMS(key, FIELD_STRING, .required = true)}
#define STRUCTS(key, table) {FIELD(key, FIELD_LIST), \
    ITEMS(key, FIELD_STRUCT, .fields = table)}
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

/* Each of these tables is in the file that is named for its message. */
extern const struct field collective_fields[], shard_fields[],
    progress_fields[], stall_fields[], stack_fields[], rank_status_fields[],
    step_result_fields[], relayed_signal_fields[], job_request_fields[],
    job_answer_fields[], task_failure_fields[], store_check_fields[],
    ballot_fields[], failover_candidate_fields[], shared_value_fields[],
    safeguard_fields[], record_report_fields[], record_question_fields[],
    breakpoints_fields[], debug_fields[], node_health_fields[],
    bad_node_fields[], bad_nodes_fields[];

#endif
