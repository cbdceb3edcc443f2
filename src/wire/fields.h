/* Tables that tie a message's struct to its JSON. Define OWNER around each. */
#ifndef RANKRUN_WIRE_FIELDS_H
#define RANKRUN_WIRE_FIELDS_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

enum field_type {
    FIELD_END,
    FIELD_INT,
    FIELD_MS,
    FIELD_BOOL,
    FIELD_TEXT,
    FIELD_INTS,
    FIELD_STRUCT
};

struct field {
    enum field_type type;
    const char *name;
    size_t offset;
    int64_t min, max; /* of a number; of a text, min 1 makes it required */
    const struct field *fields;
};

#define MAX_MS (1LL << 40)
#define MAX_PORT 65535
#define MAX_SIGNAL 64
#define MAX_NODES 100000
#define MAX_TASKS 32767
#define MAX_WORKERS 1024
/* One below INT_MAX, so that counting on from it is safe. */
#define MAX_COUNT (INT_MAX - MAX_WORKERS - 1)

/* clang-format off */
#define FIELD(type, name) type, #name, offsetof(struct OWNER, name)
#define INT(name, min, max) {FIELD(FIELD_INT, name), min, max, NULL}
#define COUNT(name) INT(name, 0, MAX_COUNT)
#define PORT(name) INT(name, 0, MAX_PORT)
#define MS(name, min) {FIELD(FIELD_MS, name), min, MAX_MS, NULL}
#define BOOL(name) {FIELD(FIELD_BOOL, name), 0, 1, NULL}
#define TEXT(name) {FIELD(FIELD_TEXT, name), 0, 0, NULL}
#define NEEDED_TEXT(name) {FIELD(FIELD_TEXT, name), 1, 0, NULL}
#define INTS(name, min, max) {FIELD(FIELD_INTS, name), min, max, NULL}
#define STRUCT(name, fields) {FIELD(FIELD_STRUCT, name), 0, 0, fields}
/* clang-format on */

/* Each is beside its struct. */
extern const struct field collective_fields[], shard_fields[],
    progress_fields[], stall_fields[], stack_fields[], step_result_fields[],
    relayed_signal_fields[], job_request_fields[], job_answer_fields[],
    task_failure_fields[], store_check_fields[];

#endif
