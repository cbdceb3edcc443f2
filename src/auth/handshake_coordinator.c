/* The coordinator's side of the handshake: whom it admits. */
#include "src/auth/handshake_internal.h"
#include "src/auth/key_file.h"
#include "src/util/random.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

static void refuse(struct handshake_state *state, enum handshake_step step,
                   const char *reason)
{
    handshake_end(state, step, reason);
    message_copy(&state->reply,
                 &(struct message){.type = MESSAGE_REFUSE,
                                   .refusal = {state->result.reason.text,
                                               step == HANDSHAKE_REFUSED}});
}

/* Replies with a notice in place of a refusal, so the caller tries again. */
static void ask_to_retry(struct handshake_state *state, const char *reason)
{
    handshake_end(state, HANDSHAKE_BROKEN, reason);
    message_replace(
        &state->reply,
        &(struct message){.type = MESSAGE_NOTICE,
                          .notice.text = state->result.reason.text});
}

static bool is_meant_for(const struct auth_policy *policy,
                         const struct handshake *hello)
{
    if (policy->observers_only && !hello->observer)
        return false;
    return !policy->only_run || streq(policy->only_run, hello->run) ||
           (hello->observer && !*hello->run);
}

static bool asks_for_credential(const struct auth_policy *policy,
                                bool of_observer)
{
    if (policy->method == AUTH_MUNGE ||
        (policy->method == AUTH_KEY && policy->only_run))
        return true;
    /*
     * A daemon asks for a credential even under a token, because rankctl needs
     * it to know who owns each run.
     */
    return policy->munge && policy->method != AUTH_NONE &&
           (of_observer || !policy->only_run);
}

static void answer_hello(struct handshake_state *state,
                         const struct auth_policy *policy,
                         const struct handshake *hello)
{
    struct auth_result *result = &state->result;

    if (!is_meant_for(policy, hello)) {
        error_set(&result->reason,
                  "that port serves a run whose id is not '%.200s'; give every "
                  "node the same --rdzv-id, and each run a port of its own",
                  hello->run);
        refuse(state, HANDSHAKE_OTHER_RUN, result->reason.text);
    } else if (hello->version != PROTOCOL_VERSION) {
        error_set(&result->reason,
                  "it is release " PACKAGE_VERSION " and speaks protocol "
                  "version %d, not version %d; upgrade the launchers and "
                  "rendezvousd together",
                  PROTOCOL_VERSION, hello->version);
        refuse(state, HANDSHAKE_REFUSED, result->reason.text);
    } else if (!nonce_copy(state->caller_nonce, hello->nonce)) {
        handshake_protocol_error(state);
    } else {
        result->run = xstrdup(hello->run);
        result->observer = hello->observer;
        result->task = hello->task - 1;
        state->names_our_step =
            hello->step && streq(hello->step, policy->step.label);
        state->uses_munge = asks_for_credential(policy, hello->observer);
        random_hex(state->coordinator_nonce, NONCE_SIZE);
        handshake_reply(
            state, MESSAGE_CHALLENGE,
            (struct handshake){.method = method_names[policy->method],
                               .nonce = state->coordinator_nonce,
                               .munge = state->uses_munge,
                               .daemon = !policy->only_run,
                               .served = policy->served});
    }
}

/*
 * Sets result.uid if the credential is valid, and result.reason if it does not
 * admit the caller.
 */
static enum credential_check
check_caller_credential(struct handshake_state *state,
                        const struct auth_policy *policy,
                        const char *credential)
{
    struct auth_result *result = &state->result;
    uid_t uid, owner;

    result->uid = NO_UID;
    error_set(&result->reason,
              "it admits by MUNGE, which does not answer on this "
              "side; mount /run/munge if this is a container, or use a token "
              "on every node (--token-file)");
    if (!state->uses_munge || !credential)
        return CREDENTIAL_BAD;

    enum credential_check check = handshake_verify_credential(
        state, SIGNED_BY_CALLER, credential, &uid, &owner);
    if (check != CREDENTIAL_GOOD)
        return check;
    result->uid = uid;
    error_set(&result->reason, "the run is another user's, not that of uid %u",
              uid);
    return !policy->only_run || uid == owner || (result->observer && uid == 0)
               ? CREDENTIAL_GOOD
               : CREDENTIAL_BAD;
}

static const char *explain_step_refusal(const struct handshake_state *state,
                                        const struct auth_policy *policy)
{
    if (state->result.observer && state->result.task < 0)
        return "that Slurm step has no token and no MUNGE, so it cannot tell "
               "who asks; run rankctl on one of its nodes, without --job or "
               "--endpoint, as through srun --overlap --jobid";
    if (policy->step.tasks == 0)
        return "that run admits no new launcher since its coordinator has "
               "moved, because its Slurm step has no token and no MUNGE";
    return state->names_our_step
               ? "that Slurm step has no token and no MUNGE, so it admits only "
                 "its own user's tasks from its nodes' addresses; if this is "
                 "one, " STEP_ADVICE
               : "that run is in a Slurm step that has no token and no MUNGE, "
                 "so it admits only that step's tasks; " STEP_ADVICE;
}

static const char *explain_refusal(const struct handshake_state *state,
                                   const struct auth_policy *policy,
                                   const struct handshake *proof)
{
    const struct auth_result *result = &state->result;
    bool has_token = proof->mac && !proof->by_key;

    if (policy->method == AUTH_MUNGE ||
        (result->observer && proof->credential && !has_token &&
         (policy->munge || result->uid != NO_UID)))
        return result->reason.text;
    if (policy->method == AUTH_UID)
        return "that port serves a one-node run, which admits only its own "
               "user on its own host";
    if (policy->method == AUTH_STEP)
        return explain_step_refusal(state, policy);
    if (policy->method == AUTH_TOKEN)
        return has_token ? "the token is wrong; use the same on every node"
                         : "a token is needed; give --token-file or "
                           "set " TOKEN_VARIABLE;
    if (result->observer)
        return "the run has a key that this host lacks; if it is your run, "
               "copy " KEY_FILE_LABEL " from one of its nodes";
    if (has_token)
        return "it has no token, and this node has; use the same on every node";
    if (!policy->only_run && proof->mac)
        return "its key differs from this node's; if it is your rendezvousd, "
               "copy " KEY_FILE_LABEL " from its host, or give it and every "
               "node the same " TOKEN_VARIABLE;
    if (!policy->only_run)
        return "it admits only holders of its key, which this launcher lacks "
               "or, in a Slurm step, does not use; if it is your rendezvousd, "
               "give it and every node the same " TOKEN_VARIABLE;
    if (proof->mac)
        return "its key differs from this node's. If that is another user's "
               "run, choose another port. If it is yours, " KEY_ADVICE;
    return "it admits only holders of its key, which a launcher does not use "
           "in a Slurm step or with --no-auth; if it is your run, " STEP_ADVICE;
}

/* Whether a caller without the step's secret may try to join as a task. */
static bool may_claim_task(const struct handshake_state *state,
                           const struct auth_policy *policy)
{
    int task = state->result.task;

    return policy->method == AUTH_STEP && state->names_our_step && task >= 0 &&
           task < policy->step.tasks && state->origin != CALL_IS_FROM_OUTSIDE;
}

/* Whether it is enough that the kernel knows the caller as our own user. */
static bool own_user_suffices(const struct handshake_state *state,
                              const struct auth_policy *policy)
{
    const struct auth_result *result = &state->result;

    if (policy->method == AUTH_KEY)
        return result->observer;
    if (policy->method != AUTH_STEP)
        return policy->method == AUTH_UID;
    /* This is rankctl, or our own task has started more than one launcher. */
    return (result->observer && result->task < 0) ||
           (state->names_our_step && result->task == policy->step.own_task);
}

static void answer_proof(struct handshake_state *state,
                         const struct auth_policy *policy,
                         const struct handshake *proof)
{
    struct auth_result *result = &state->result;
    const char *token =
        policy->method == AUTH_STEP ? policy->step.secret : policy->token;
    bool by_token =
        handshake_verify_mac(state, SIGNED_BY_CALLER, token, proof->mac);
    enum credential_check check =
        check_caller_credential(state, policy, proof->credential);
    bool by_munge =
        check == CREDENTIAL_GOOD && !by_token &&
        (policy->method == AUTH_MUNGE || policy->method == AUTH_KEY);

    result->method = by_munge ? AUTH_MUNGE : policy->method;
    result->authenticated =
        by_token || by_munge || policy->method == AUTH_NONE ||
        (state->is_own_user && own_user_suffices(state, policy));
    result->only_claims_task =
        !result->authenticated && may_claim_task(state, policy);
    if (policy->method == AUTH_MUNGE && check == CREDENTIAL_UNCHECKED) {
        ask_to_retry(state, result->reason.text);
    } else if (result->only_claims_task &&
               state->origin == CALL_NOT_YET_KNOWN) {
        ask_to_retry(state, "it is still looking up the step's nodes");
    } else if (result->authenticated || result->only_claims_task ||
               (result->observer && check == CREDENTIAL_GOOD)) {
        result->step = HANDSHAKE_DONE;
        if (!handshake_reply_signed(state, SIGNED_BY_COORDINATOR,
                                    (struct handshake){.node = policy->node},
                                    by_token ? token : NULL,
                                    by_munge && !result->observer))
            ask_to_retry(state, "MUNGE has stopped answering there");
    } else {
        refuse(state, HANDSHAKE_REFUSED, explain_refusal(state, policy, proof));
    }
}

void handshake_answer_client(struct handshake_state *state,
                             const struct auth_policy *policy,
                             const struct message *message)
{
    bool challenged = *state->coordinator_nonce;

    if (message->type == MESSAGE_HELLO && !challenged)
        answer_hello(state, policy, &message->handshake);
    else if (message->type == MESSAGE_PROOF && challenged)
        answer_proof(state, policy, &message->handshake);
    else
        handshake_protocol_error(state);
}
