/*
 * Each table lists the fields of one struct with their legal ranges. codec.c
 * encodes, decodes, compares, copies and frees a message by its table.
 */
#include "src/wire/message.h"

#include <string.h>

#include "src/util/xalloc.h"
#include "src/wire/codec.h"

/* clang-format off */
#define OWNER cause
static const struct field cause_fields[] = {
    INT(kind, 0, CAUSE_KIND_COUNT - 1), INT(blame, 0, BLAME_ROOT_CAUSE),
    INT64(age_ms, 0), INT(exit_code, 0, 255), INT(signal, 0, MAX_SIGNAL),
    INT(rank, NO_RANK, INT_MAX), INT(local_rank, NO_RANK, INT_MAX), BOOL(final),
    BOOL(node_is_unfit),
    STRING(node), STRING(message), STRING(file), INT(line, INT_MIN, INT_MAX),
    STRING(traceback), BOOL(is_exception),
    INT(in_collective, 0, ENDED_WHILE_WAITING), COUNT(failed_ranks),
    COUNT(world_size), STRING(finding), BOOL(has_hardware_finding),
    STRING(program_xid), {0}};
#undef OWNER

#define OWNER gpu_share
static const struct field gpu_share_fields[] = {
    BOOL(decided), INTS(indexes, 0, MAX_WORKERS_PER_NODE), {0}};
#undef OWNER

#define OWNER placement
static const struct field placement_fields[] = {
    COUNT(index), COUNT(members), COUNT(first_rank), COUNT(world_size),
    COUNT(first_local_rank), COUNT(local_world_size), COUNT(group_rank),
    COUNT(group_world_size), COUNT(first_role_rank), COUNT(role_world_size),
    COUNT(fewest_workers), COUNT(most_workers), BOOL(many_hosts),
    BOOL(rank0_runs_coordinator), BOOL(coordinator_has_ranks),
    BOOL(interleaved), INT(workers, 0, MAX_WORKERS_PER_NODE),
    STRUCT(gpu_share, gpu_share_fields), STRING(master_address),
    STRING(own_address), STRING(master_name), STRING(master_node),
    STRINGS(master_interfaces), {0}};
#undef OWNER

#define OWNER served_run
static const struct field served_run_fields[] = {
    INT(state, 0, SERVES_COORDINATOR), COUNT(voter_set),
    BOOL(is_fresh_launcher), {0}};
#undef OWNER

#define OWNER handshake
static const struct field hello_fields[] = {
    COUNT(version), REQUIRED_STRING(run), REQUIRED_STRING(nonce),
    BOOL(observer), STRING(step), COUNT(task), {0}};
static const struct field challenge_fields[] = {
    REQUIRED_STRING(method), REQUIRED_STRING(nonce), BOOL(munge), BOOL(daemon),
    STRUCT(served, served_run_fields), {0}};
static const struct field proof_fields[] = {
    STRING(mac), STRING(credential), BOOL(by_key), {0}};
static const struct field welcome_fields[] = {
    STRING(mac), STRING(credential), REQUIRED_STRING(node), {0}};
#undef OWNER

#define OWNER job_option
static const struct field job_option_fields[] = {
    REQUIRED_STRING(flag), REQUIRED_STRING(value), STRING(dir_stamp), {0}};
#undef OWNER

#define OWNER gpu_request
static const struct field gpu_request_fields[] = {
    STRINGS(visible), BOOL(maybe_renumbered), BOOL(decide_workers),
    STRUCT(share, gpu_share_fields), {0}};
#undef OWNER

#define OWNER run_history
static const struct field run_history_fields[] = {
    STRING(run_instance_id), STRING(membership_id), COUNT(attempt),
    COUNT(restarts), INT64(timeout_ms, 0), BOOL(standby), BOOL(lost_ranks),
    BOOL(attempt_ran),
    STRUCT(placement, placement_fields), STRING(coordinator_node),
    INT64(silent_ms, 0), BOOL(coordinator_exited), BOOL(used_candidate),
    COUNT(term), STRUCTS(ballot, ballot_fields), STRING(exited_id),
    STRING(coordinator_id), STRING(ran_membership_id), {0}};
#undef OWNER

#define OWNER join
static const struct field join_fields[] = {
    REQUIRED_STRING(id), REQUIRED_STRING(node), REQUIRED_STRING(node_key),
    INT(node_rank, -1, MAX_NODES - 1), INT(task, 0, MAX_TASKS - 1),
    INT(tasks, 1, MAX_TASKS), COUNT(rank_order), BOOL(runs_coordinator),

    STRINGS(addresses), STRING(advertised), PORT(listen_port),
    STRING(dialed_address), PORT(dialed_port), STRING(source_address),
    BOOL(under_daemon),

    STRING(run_id), BOOL(default_id), REQUIRED_STRING(role),
    REQUIRED_STRING(script), STRING(node_list),
    INT(workers, 0, MAX_WORKERS_PER_NODE), STRUCT(gpus, gpu_request_fields),
    INT(min_nodes, 1, MAX_NODES), INT(max_nodes, 1, MAX_NODES),
    INT(spares, 0, MAX_NODES), INT(max_restarts, 0, INT_MAX),
    BOOL(in_slurm_step),
    BOOL(independent_workers), STRUCTS(job_options, job_option_fields),

    STRING(output), STRINGS(warnings), BOOL(wants_node_list),
    BOOL(wants_bad_nodes),

    INT64(health_timeout_ms, 0), BOOL(checks_before_start),
    BOOL(enforces_health),

    INT64(join_timeout_ms, 0), INT64(last_call_ms, 0), INT64(restart_backoff_ms, 0),
    INT64(hold_ms, 0), INT64(checkpoint_ms, 0), INT64(shutdown_ms, 0),
    INT64(node_timeout_ms, 1), INT64(short_timeout_ms, 1),

    BOOL(rejoining), STRUCT(history, run_history_fields), {0}};
#undef OWNER

#define OWNER heartbeat
static const struct field heartbeat_fields[] = {
    INT64(member_ms, -MAX_MS), INT64(coordinator_ms, -MAX_MS), INT64(quorum_age_ms, 0),
    BOOL(has_heard), BOOL(provisional), BOOL(resigned), {0}};
#undef OWNER

#define OWNER redirect
static const struct field redirect_fields[] = {STRING(address), PORT(port), {0}};
#undef OWNER

#define OWNER member_state
static const struct field member_state_fields[] = {
    INT(attempt, -1, MAX_COUNT), INT(prepared, -1, MAX_COUNT), PORT(store_port),
    PORT(listen_port), INT(signal, 0, MAX_SIGNAL), BOOL(force_quit), BOOL(workers_exited),
    BOOL(stopping), BOOL(finished), BOOL(checkpoint_due),
    BOOL(all_processes_gone), BOOL(cannot_restart), INT(stopped_workers, 0, MAX_WORKERS_PER_NODE),
    STRUCT(failure, cause_fields), STRUCT(health, node_health_fields), {0}};
#undef OWNER

#define OWNER step_totals
static const struct field step_totals_fields[] = {
    INT64(steps, 0), INT64(first_age_ms, 0), INT64(last_age_ms, 0), {0}};
#undef OWNER

#define OWNER run_state
static const struct field run_state_fields[] = {
    INT(phase, 0, PHASE_OVER), COUNT(attempt), INT(max_restarts, 0, INT_MAX),
    PORT(store_port), PORT(control_port), INT(signal, 0, MAX_SIGNAL),
    STRING(run_instance_id), STRING(membership_id), COUNT(restarts), INT64(timeout_ms, 0),
    COUNT(term), STRUCTS(substitutes, failover_candidate_fields),
    BOOL(standby), INT(leaving_signal, 0, MAX_SIGNAL), BOOL(removed),
    BOOL(made_alone), BOOL(acts_for_run), INT64(health_round, 0),
    STRING(signal_node), BOOL(force_quit), COUNT(stopped_workers),
    BOOL(checkpoint_due), BOOL(same_placement), BOOL(same_cause),
    INT(print_role, 0, PRINTS_COORDINATOR_LOSS), STRING(node_list),
    BOOL(stop_is_slow), BOOL(waits_for_nodes), INT64(hold_ms, 0),
    BOOL(restarted_by_hand), STRUCT(steps, step_totals_fields),
    STRUCT(placement, placement_fields), STRUCT(cause, cause_fields), {0}};
#undef OWNER

/* Every version reads these two keys, so that it can show why it is refused. */
static const struct field refusal_fields[] = {
    {FIELD_STRING, "text", offsetof(struct refusal, reason), .required = true},
    {FIELD_BOOL, "serious", .offset = offsetof(struct refusal, permanent)},
    {0}};

#define OWNER notice
static const struct field notice_fields[] = {
    REQUIRED_STRING(text), BOOL(warning), BOOL(shows_time), {0}};
#undef OWNER

#define OWNER store_acl
static const struct field store_acl_fields[] = {STRINGS(addresses), {0}};
#undef OWNER

#define OWNER step_secret
static const struct field step_secret_fields[] = {REQUIRED_STRING(secret), {0}};
#undef OWNER

#define OWNER query
static const struct field query_fields[] = {
    STRING(run), BOOL(members), BOOL(stacks), INT64(stacks_max_age_ms, 0),
    INT(request, 0, REQUEST_RESTART), STRING(identity),
    INT64(request_id, 0), STRING(node), {0}};
#undef OWNER

#define OWNER run_status
static const struct field run_status_fields[] = {
    REQUIRED_STRING(identity), REQUIRED_STRING(run_id), REQUIRED_STRING(script),
    REQUIRED_STRING(state), BOOL(got_request), STRING(objection), STRING(note),
    STRING(master_address), PORT(store_port),
    COUNT(attempt), INT(max_restarts, 0, INT_MAX), COUNT(nodes),
    COUNT(restarts),
    COUNT(min_nodes), COUNT(max_nodes), COUNT(world_size), INT64(age_ms, 0),
    STRING(uid), INT64(step, 0), INT64(step_us, 0), INT64(quiet_ms, 0),
    BOOL(stacks_pending), BOOL(stalled), STRING(finding),
    STRUCTS(bad_nodes, bad_node_fields), {0}};
#undef OWNER

#define OWNER member_status
static const struct field member_status_fields[] = {
    REQUIRED_STRING(node), REQUIRED_STRING(state), INT(node_rank, -1, MAX_COUNT),
    INT(first_rank, -1, MAX_COUNT), INT(workers, 0, MAX_WORKERS_PER_NODE),
    INT64(silent_ms, 0), STRUCTS(ranks, rank_status_fields),
    STRUCT(breakpoints, breakpoints_fields), {0}};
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
    [MESSAGE_REFUSE] = {"refuse", refusal_fields},
    [MESSAGE_NOTICE] = {"notice", notice_fields},
    [MESSAGE_STORE_ACL] = {"store_acl", store_acl_fields},
    [MESSAGE_STEP_SECRET] = {"step_secret", step_secret_fields},
    [MESSAGE_RUN_STATE] = {"run_state", run_state_fields},
    [MESSAGE_HEARTBEAT] = {"heartbeat", heartbeat_fields},
    [MESSAGE_BALLOT] = {"ballot", ballot_fields},
    [MESSAGE_BAD_NODES] = {"bad_nodes", bad_nodes_fields},
    [MESSAGE_REDIRECT] = {"redirect", redirect_fields},
    [MESSAGE_COLLECTIVE] = {"collective", collective_fields},
    [MESSAGE_SHARD] = {"shard", shard_fields},
    [MESSAGE_PROGRESS] = {"progress", progress_fields},
    [MESSAGE_STALL] = {"stall", stall_fields},
    [MESSAGE_STACK] = {"stack", stack_fields},
    [MESSAGE_STACK_GROUP] = {"stack_group", stack_fields},
    [MESSAGE_STORE_QUESTION] = {"store_question", store_check_fields},
    [MESSAGE_STORE_ANSWER] = {"store_answer", store_check_fields},
    [MESSAGE_VALUE_QUESTION] = {"value_question", shared_value_fields},
    [MESSAGE_VALUE_ANSWER] = {"value_answer", shared_value_fields},
    [MESSAGE_RECORD_REPORT] = {"record_report", record_report_fields},
    [MESSAGE_RECORD_QUESTION] = {"record_question", record_question_fields},
    [MESSAGE_SAFEGUARDS] = {"safeguards", safeguard_fields},
    [MESSAGE_BREAKPOINTS] = {"breakpoints", breakpoints_fields},
    [MESSAGE_DEBUG] = {"debug", debug_fields},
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

char *message_encode(const struct message *message)
{
    json_t *object = codec_encode(BODY(message), types[message->type].fields);

    json_object_set_new_nocheck(object, "type",
                                json_string_nocheck(types[message->type].name));

    char *text = xcheck(json_dumps(object, JSON_COMPACT));
    json_decref(object);
    return text;
}

bool message_decode(struct message *message, const char *bytes, size_t length)
{
    json_t *object = json_loadb(bytes, length, 0, NULL);
    const char *name = json_string_value(json_object_get(object, "type"));

    memset(message, 0, sizeof(*message));
    for (enum message_type type = 0;
         type < MESSAGE_TYPE_COUNT && !message->type; type++)
        if (streq(name, types[type].name))
            message->type = type;

    bool valid = name && codec_decode(BODY(message),
                                      types[message->type].fields, object);
    json_decref(object);
    if (!valid)
        message_clear(message);
    return valid;
}

bool message_equal(const struct message *a, const struct message *b)
{
    return a->type == b->type &&
           codec_equal(BODY(a), BODY(b), types[a->type].fields);
}

void message_copy(struct message *copy, const struct message *message)
{
    *copy = *message;
    codec_own(BODY(copy), types[copy->type].fields);
}

void message_clear(struct message *message)
{
    codec_free(BODY(message), types[message->type].fields);
    memset(message, 0, sizeof(*message));
}

void message_replace(struct message *kept, const struct message *message)
{
    struct message old = *kept;

    message_copy(kept, message);
    message_clear(&old);
}
