#include "src/wire/message.h"

#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/fields.h"
#include "src/wire/json_text.h"

/* clang-format off */
#define OWNER cause
static const struct field cause_fields[] = {
    INT(kind, 0, CAUSE_KIND_COUNT - 1), INT(blame, 0, BLAME_ROOT_CAUSE),
    MS(at_ms, -MAX_MS), INT(exit_code, 0, 255), INT(signal, 0, MAX_SIGNAL),
    INT(rank, NO_RANK, INT_MAX), INT(local_rank, NO_RANK, INT_MAX), BOOL(final),
    TEXT(node), TEXT(message), TEXT(file), INT(line, INT_MIN, INT_MAX),
    TEXT(traceback), {0}};
#undef OWNER

#define OWNER placement
static const struct field placement_fields[] = {
    COUNT(index), COUNT(members), COUNT(first_rank), COUNT(world_size),
    COUNT(first_local_rank), COUNT(local_world_size), COUNT(group_rank),
    COUNT(group_world_size), COUNT(first_role_rank), COUNT(role_world_size),
    COUNT(fewest_workers), COUNT(most_workers), BOOL(many_hosts),
    BOOL(rank0_runs_coordinator), BOOL(interleaved), INT(workers, 0, MAX_WORKERS),
    TEXT(own_gpus),
    BOOL(coordinator_has_ranks), TEXT(master_address), TEXT(own_address),
    TEXT(master_name), TEXT(master_node), TEXT(master_interfaces), {0}};
#undef OWNER

#define OWNER handshake
static const struct field hello_fields[] = {
    COUNT(version), NEEDED_TEXT(run), NEEDED_TEXT(nonce), BOOL(observer),
    TEXT(step), COUNT(task), {0}};
static const struct field challenge_fields[] = {
    NEEDED_TEXT(method), NEEDED_TEXT(nonce), BOOL(munge), BOOL(daemon), {0}};
static const struct field proof_fields[] = {
    TEXT(mac), TEXT(credential), BOOL(by_key), {0}};
static const struct field welcome_fields[] = {
    TEXT(mac), TEXT(credential), NEEDED_TEXT(node), {0}};
#undef OWNER

#define OWNER job_kind
static const struct field job_kind_fields[] = {
    BOOL(stated), BOOL(pmi), TEXT(xgboost), TEXT(shard_dir),
    TEXT(shard_dir_stamp), {0}};
#undef OWNER

#define OWNER gpu_request
static const struct field gpu_request_fields[] = {
    TEXT(visible), BOOL(maybe_renumbered), BOOL(decide_workers), TEXT(own_gpus),
    {0}};
#undef OWNER

#define OWNER join
static const struct field join_fields[] = {
    NEEDED_TEXT(id), NEEDED_TEXT(node), NEEDED_TEXT(node_key),
    NEEDED_TEXT(role), NEEDED_TEXT(script), TEXT(node_list), TEXT(addresses),
    TEXT(run_id), TEXT(advertised), TEXT(dialed_address), TEXT(source_address),
    PORT(dialed_port),
    INT(node_rank, -1, MAX_NODES - 1), INT(task, 0, MAX_TASKS - 1),
    INT(tasks, 1, MAX_TASKS), INT(workers, 0, MAX_WORKERS),
    INT(min_nodes, 1, MAX_NODES), INT(max_nodes, 1, MAX_NODES),
    INT(max_restarts, 0, INT_MAX), PORT(listen_port), MS(join_timeout_ms, 0),
    MS(last_call_ms, 0), MS(node_timeout_ms, 1), BOOL(runs_coordinator), BOOL(default_id),
    BOOL(under_daemon), INT(spares, 0, MAX_NODES), MS(short_timeout_ms, 1),
    TEXT(shards), STRUCT(kind, job_kind_fields), COUNT(rank_order),
    STRUCT(gpus, gpu_request_fields),
    BOOL(rejoining), TEXT(run_instance_id), TEXT(membership_id), COUNT(attempt), COUNT(restarts),
    MS(timeout_ms, 0), BOOL(standby), BOOL(confirmed),
    STRUCT(placement, placement_fields), TEXT(coordinator_node),
    MS(silent_ms, 0), BOOL(coordinator_exited), BOOL(used_substitute),
    BOOL(reads_same), {0}};
#undef OWNER

#define OWNER heartbeat
static const struct field heartbeat_fields[] = {
    MS(member_ms, -MAX_MS), MS(coordinator_ms, -MAX_MS), MS(quorum_age_ms, 0),
    BOOL(has_heard), BOOL(provisional), {0}};
#undef OWNER

#define OWNER redirect
static const struct field redirect_fields[] = {TEXT(address), PORT(port), {0}};
#undef OWNER

#define OWNER member_state
static const struct field member_state_fields[] = {
    INT(attempt, -1, MAX_COUNT), INT(prepared, -1, MAX_COUNT), PORT(store_port),
    PORT(listen_port), INT(signal, 0, MAX_SIGNAL), BOOL(force_quit), BOOL(workers_exited),
    BOOL(stopping), BOOL(finished), BOOL(checkpoint_due),
    BOOL(all_processes_gone), BOOL(cannot_restart), INT(stopped_workers, 0, MAX_WORKERS),
    STRUCT(failure, cause_fields), {0}};
#undef OWNER

#define OWNER run_state
static const struct field run_state_fields[] = {
    INT(phase, 0, PHASE_OVER), COUNT(attempt), INT(max_restarts, 0, INT_MAX),
    PORT(store_port), PORT(control_port), INT(signal, 0, MAX_SIGNAL),
    TEXT(run_instance_id), TEXT(membership_id), COUNT(restarts), MS(timeout_ms, 0),
    TEXT(failover_candidates), BOOL(standby), BOOL(node_is_leaving), BOOL(removed),
    TEXT(signal_node), BOOL(force_quit), COUNT(stopped_workers),
    BOOL(checkpoint_due), BOOL(same_placement), BOOL(same_cause),
    STRUCT(placement, placement_fields), STRUCT(cause, cause_fields), {0}};
#undef OWNER

#define OWNER remark
static const struct field remark_fields[] = {
    NEEDED_TEXT(text), BOOL(serious), {0}};
#undef OWNER

#define OWNER query
static const struct field query_fields[] = {
    TEXT(run), BOOL(members), BOOL(stacks), MS(stacks_max_age_ms, 0), {0}};
#undef OWNER

#define OWNER run_status
static const struct field run_status_fields[] = {
    NEEDED_TEXT(identity), NEEDED_TEXT(run_id), NEEDED_TEXT(script),
    NEEDED_TEXT(state), TEXT(note), TEXT(master_address), PORT(store_port),
    COUNT(attempt), INT(max_restarts, 0, INT_MAX), COUNT(nodes),
    COUNT(restarts),
    COUNT(min_nodes), COUNT(max_nodes), COUNT(world_size), MS(age_ms, 0),
    TEXT(uid), MS(step, 0), MS(step_us, 0), MS(quiet_ms, 0),
    BOOL(stacks_pending), BOOL(stalled), TEXT(finding), {0}};
#undef OWNER

#define OWNER member_status
static const struct field member_status_fields[] = {
    NEEDED_TEXT(node), NEEDED_TEXT(state), INT(node_rank, -1, MAX_COUNT),
    INT(first_rank, -1, MAX_COUNT), INT(workers, 0, MAX_WORKERS),
    MS(silent_ms, 0), TEXT(ranks), {0}};
#undef OWNER

static const struct field no_fields[] = {{0}};
/* clang-format on */

static const struct {
    const char *name;
    const struct field *fields;
} types[MESSAGE_TYPE_COUNT] = {
    [MESSAGE_UNKNOWN] = {"unknown", no_fields},
    [MESSAGE_HELLO] = {"hello", hello_fields},
    [MESSAGE_CHALLENGE] = {"challenge", challenge_fields},
    [MESSAGE_PROOF] = {"proof", proof_fields},
    [MESSAGE_WELCOME] = {"welcome", welcome_fields},
    [MESSAGE_JOIN] = {"join", join_fields},
    [MESSAGE_MEMBER_STATE] = {"member_state", member_state_fields},
    [MESSAGE_REFUSE] = {"refuse", remark_fields},
    [MESSAGE_NOTICE] = {"notice", remark_fields},
    [MESSAGE_STORE_ACL] = {"store_acl", remark_fields},
    [MESSAGE_STEP_SECRET] = {"step_secret", remark_fields},
    [MESSAGE_RUN_STATE] = {"run_state", run_state_fields},
    [MESSAGE_HEARTBEAT] = {"heartbeat", heartbeat_fields},
    [MESSAGE_REDIRECT] = {"redirect", redirect_fields},
    [MESSAGE_COLLECTIVE] = {"collective", collective_fields},
    [MESSAGE_SHARD] = {"shard", shard_fields},
    [MESSAGE_PROGRESS] = {"progress", progress_fields},
    [MESSAGE_STALL] = {"stall", stall_fields},
    [MESSAGE_STACK] = {"stack", stack_fields},
    [MESSAGE_STACK_GROUP] = {"stack_group", stack_fields},
    [MESSAGE_STORE_QUESTION] = {"store_question", store_check_fields},
    [MESSAGE_STORE_ANSWER] = {"store_answer", store_check_fields},
    [MESSAGE_QUERY] = {"query", query_fields},
    [MESSAGE_RUN_STATUS] = {"run_status", run_status_fields},
    [MESSAGE_MEMBER_STATUS] = {"member_status", member_status_fields},
    [MESSAGE_END_OF_STATUS] = {"end_of_status", no_fields},
    [MESSAGE_STEP_RESULT] = {"step_result", step_result_fields},
    [MESSAGE_SIGNAL] = {"signal", relayed_signal_fields},
    [MESSAGE_JOB_REQUEST] = {"job_request", job_request_fields},
    [MESSAGE_JOB_ANSWER] = {"job_answer", job_answer_fields},
    [MESSAGE_TASK_FAILURE] = {"task_failure", task_failure_fields},
};

/* Every body starts where the union does. */
#define BODY(message) ((char *)&(message)->join)

static json_t *encode_fields(const char *body, const struct field *field);

/* Out of range, it would be refused and sent again for ever. */
static json_t *encode_number(int64_t number, const struct field *field)
{
    return json_integer(MAX(field->min, MIN(number, field->max)));
}

static json_t *encode_list(const struct int_list *list,
                           const struct field *field)
{
    json_t *array = list->count ? xcheck(json_array()) : NULL;

    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, encode_number(list->items[i], field));
    return array;
}

/* NULL for what a reader assumes anyway. */
static json_t *encode_value(const void *value, const struct field *field)
{
    switch (field->type) {
    case FIELD_INT:
        return *(const int *)value ? encode_number(*(const int *)value, field)
                                   : NULL;
    case FIELD_MS:
        return *(const int64_t *)value || field->min > 0
                   ? encode_number(*(const int64_t *)value, field)
                   : NULL;
    case FIELD_BOOL:
        return *(const bool *)value ? json_true() : NULL;
    case FIELD_TEXT:
        return *(char *const *)value ? json_text(*(char *const *)value) : NULL;
    case FIELD_INTS:
        return encode_list(value, field);
    default:
        return encode_fields(value, field->fields);
    }
}

static json_t *add_member(json_t *object, const char *name, json_t *value)
{
    if (value && !object)
        object = xcheck(json_object());
    if (value)
        json_object_set_new_nocheck(object, name, value);
    return object;
}

static json_t *encode_fields(const char *body, const struct field *field)
{
    json_t *object = NULL;

    for (; field->type != FIELD_END; field++)
        object = add_member(object, field->name,
                            encode_value(body + field->offset, field));
    return object;
}

char *message_encode(const struct message *message)
{
    json_t *object =
        add_member(encode_fields(BODY(message), types[message->type].fields),
                   "type", json_string_nocheck(types[message->type].name));
    char *text = xcheck(json_dumps(object, JSON_COMPACT));

    json_decref(object);
    return text;
}

static bool decode_fields(char *body, const struct field *field,
                          const json_t *object);

static bool is_in_range(const json_t *json, const struct field *field)
{
    json_int_t number = json_integer_value(json);

    return (!json || json_is_integer(json)) && number >= field->min &&
           number <= field->max;
}

static bool decode_list(struct int_list *list, const struct field *field,
                        const json_t *array)
{
    size_t count = json_array_size(array);
    int *items = count ? xcalloc(count, sizeof(int)) : NULL;

    *list = (struct int_list){items, count};
    for (size_t i = 0; i < count; i++) {
        if (!is_in_range(json_array_get(array, i), field))
            return false;
        items[i] = (int)json_integer_value(json_array_get(array, i));
    }
    return !array || json_is_array(array);
}

static bool decode_value(void *value, const struct field *field,
                         const json_t *json)
{
    json_int_t number = json_integer_value(json);

    switch (field->type) {
    case FIELD_INT:
    case FIELD_MS:
        if (!is_in_range(json, field))
            return false;
        if (field->type == FIELD_INT)
            *(int *)value = (int)number;
        else
            *(int64_t *)value = number;
        return true;
    case FIELD_BOOL:
        *(bool *)value = json_is_true(json);
        return !json || json_is_boolean(json);
    case FIELD_TEXT:
        *(char **)value = xstrdup(json_string_value(json));
        return json ? json_is_string(json) : field->min == 0;
    case FIELD_INTS:
        return decode_list(value, field, json);
    default:
        return (!json || json_is_object(json)) &&
               decode_fields(value, field->fields, json);
    }
}

static bool decode_fields(char *body, const struct field *field,
                          const json_t *object)
{
    for (; field->type != FIELD_END; field++)
        if (!decode_value(body + field->offset, field,
                          json_object_get(object, field->name)))
            return false;
    return true;
}

bool message_decode(struct message *message, const char *bytes, size_t length)
{
    json_t *object = json_loadb(bytes, length, 0, NULL);
    const char *name = json_string_value(json_object_get(object, "type"));

    memset(message, 0, sizeof(*message));
    for (enum message_type type = 0; type < MESSAGE_TYPE_COUNT; type++)
        if (streq(name, types[type].name))
            message->type = type;

    bool valid = name && decode_fields(BODY(message),
                                       types[message->type].fields, object);
    json_decref(object);
    if (!valid)
        message_clear(message);
    return valid;
}

static bool fields_equal(const char *a, const char *b,
                         const struct field *field);

static bool lists_equal(const struct int_list *a, const struct int_list *b)
{
    return a->count == b->count &&
           (a->count == 0 ||
            memcmp(a->items, b->items, a->count * sizeof(int)) == 0);
}

static bool values_equal(const void *a, const void *b,
                         const struct field *field)
{
    switch (field->type) {
    case FIELD_INT:
        return *(const int *)a == *(const int *)b;
    case FIELD_MS:
        return *(const int64_t *)a == *(const int64_t *)b;
    case FIELD_BOOL:
        return *(const bool *)a == *(const bool *)b;
    case FIELD_TEXT:
        return streq(*(char *const *)a, *(char *const *)b);
    case FIELD_INTS:
        return lists_equal(a, b);
    default:
        return fields_equal(a, b, field->fields);
    }
}

static bool fields_equal(const char *a, const char *b,
                         const struct field *field)
{
    for (; field->type != FIELD_END; field++)
        if (!values_equal(a + field->offset, b + field->offset, field))
            return false;
    return true;
}

bool message_equal(const struct message *a, const struct message *b)
{
    return a->type == b->type &&
           fields_equal(BODY(a), BODY(b), types[a->type].fields);
}

/* Visits the fields that point to memory of their own. */
static void each_field(char *body, const struct field *field,
                       void (*visit)(void *value, enum field_type type))
{
    for (; field->type != FIELD_END; field++) {
        if (field->type == FIELD_STRUCT)
            each_field(body + field->offset, field->fields, visit);
        else if (field->type == FIELD_TEXT || field->type == FIELD_INTS)
            visit(body + field->offset, field->type);
    }
}

static void duplicate_value(void *value, enum field_type type)
{
    struct int_list *list = value;

    if (type == FIELD_TEXT)
        *(char **)value = xstrdup(*(char **)value);
    else if (list->count == 0)
        list->items = NULL;
    else
        list->items = memcpy(xcalloc(list->count, sizeof(int)), list->items,
                             list->count * sizeof(int));
}

static void free_value(void *value, enum field_type type)
{
    if (type == FIELD_TEXT)
        free(*(char **)value);
    else
        free((int *)((struct int_list *)value)->items);
}

void message_copy(struct message *copy, const struct message *message)
{
    *copy = *message;
    each_field(BODY(copy), types[copy->type].fields, duplicate_value);
}

void message_clear(struct message *message)
{
    each_field(BODY(message), types[message->type].fields, free_value);
    memset(message, 0, sizeof(*message));
}
