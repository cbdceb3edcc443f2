/* The coordinator's side of the handshake: whom it admits. */
#include "src/auth/handshake_internal.h"
#include "src/auth/key_file.h"
#include "src/util/random.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

static void refuse(struct exchange *exchange, enum handshake_step step,
                   const char *reason)
{
    exchange_end(exchange, step, reason);
    message_copy(&exchange->reply,
                 &(struct message){.type = MESSAGE_REFUSE,
                                   .remark = {exchange->outcome.reason.text,
                                              step == HANDSHAKE_REFUSED}});
}

/* A notice is no refusal, so the caller tries again. */
static void put_off(struct exchange *exchange, const char *reason)
{
    exchange_end(exchange, HANDSHAKE_BROKEN, reason);
    message_clear(&exchange->reply);
    message_copy(
        &exchange->reply,
        &(struct message){.type = MESSAGE_NOTICE,
                          .remark.text = exchange->outcome.reason.text});
}

static bool is_meant_for(const struct gate *gate, const struct handshake *hello)
{
    if (gate->observers_only && !hello->observer)
        return false;
    return !gate->only_run || text_equal(gate->only_run, hello->run) ||
           (hello->observer && !*hello->run);
}

static bool asks_for_credential(const struct gate *gate, bool of_observer)
{
    if (gate->rule == RULE_MUNGE || (gate->rule == RULE_KEY && gate->only_run))
        return true;
    /* A daemon learns the owner even under a token, for rankctl's sake. */
    return gate->munge && gate->rule != RULE_NONE &&
           (of_observer || !gate->only_run);
}

static void answer_hello(struct exchange *exchange, const struct gate *gate,
                         const struct handshake *hello)
{
    struct outcome *outcome = &exchange->outcome;

    if (!is_meant_for(gate, hello)) {
        error_set(&outcome->reason,
                  "that port serves a run whose id is not '%.200s'; give every "
                  "node the same --rdzv-id, and each run a port of its own",
                  hello->run);
        refuse(exchange, HANDSHAKE_ELSEWHERE, outcome->reason.text);
    } else if (hello->version != PROTOCOL_VERSION) {
        refuse(exchange, HANDSHAKE_REFUSED,
               "it is release " PACKAGE_VERSION
               ", whose protocol differs; use one release on all nodes");
    } else if (!nonce_copy(exchange->caller_nonce, hello->nonce)) {
        exchange_break_off(exchange);
    } else {
        outcome->run = xstrdup(hello->run);
        outcome->observer = hello->observer;
        outcome->task = hello->task - 1;
        exchange->names_our_step =
            hello->step && text_equal(hello->step, gate->step.label);
        exchange->uses_munge = asks_for_credential(gate, hello->observer);
        random_hex(exchange->gate_nonce, NONCE_SIZE);
        exchange_reply(exchange, MESSAGE_CHALLENGE,
                       (struct handshake){.rule = rule_names[gate->rule],
                                          .nonce = exchange->gate_nonce,
                                          .munge = exchange->uses_munge,
                                          .daemon = !gate->only_run});
    }
}

/* Sets the uid if the credential holds, and the reason if it is not enough. */
static enum credential_verdict judge_credential(struct exchange *exchange,
                                                const struct gate *gate,
                                                const char *credential)
{
    struct outcome *outcome = &exchange->outcome;
    uid_t uid, owner;

    outcome->uid = NO_UID;
    error_set(&outcome->reason,
              "it admits by MUNGE, which does not answer on this "
              "side; mount /run/munge if this is a container, or use a token "
              "on every node (--token-file)");
    if (!exchange->uses_munge || !credential)
        return CREDENTIAL_BAD;

    enum credential_verdict verdict = exchange_verify_credential(
        exchange, SIGNED_BY_CALLER, credential, &uid, &owner);
    if (verdict != CREDENTIAL_GOOD)
        return verdict;
    outcome->uid = uid;
    error_set(&outcome->reason, "the run is another user's, not that of uid %u",
              uid);
    return !gate->only_run || uid == owner || (outcome->observer && uid == 0)
               ? CREDENTIAL_GOOD
               : CREDENTIAL_BAD;
}

static const char *explain_step_refusal(const struct exchange *exchange,
                                        const struct gate *gate)
{
    if (exchange->outcome.observer && exchange->outcome.task < 0)
        return "that Slurm step has no token and no MUNGE, so it cannot tell "
               "who asks; run rankctl on one of its nodes, without --job or "
               "--endpoint, as through srun --overlap --jobid";
    if (gate->step.tasks == 0)
        return "that run admits no new launcher since its coordinator has "
               "moved, because its Slurm step has no token and no MUNGE";
    return exchange->names_our_step
               ? "that Slurm step has no token and no MUNGE, so it admits only "
                 "its own user's tasks from its nodes' addresses; if this is "
                 "one, " STEP_ADVICE
               : "that run is in a Slurm step that has no token and no MUNGE, "
                 "so it admits only that step's tasks; " STEP_ADVICE;
}

static const char *explain_refusal(const struct exchange *exchange,
                                   const struct gate *gate,
                                   const struct handshake *proof)
{
    const struct outcome *outcome = &exchange->outcome;
    bool has_token = proof->mac && !proof->by_key;

    if (gate->rule == RULE_MUNGE ||
        (outcome->observer && proof->credential && !has_token &&
         (gate->munge || outcome->uid != NO_UID)))
        return outcome->reason.text;
    if (gate->rule == RULE_UID)
        return "that port serves a one-node run, which admits only its own "
               "user on its own host";
    if (gate->rule == RULE_STEP)
        return explain_step_refusal(exchange, gate);
    if (gate->rule == RULE_TOKEN)
        return has_token ? "the token is wrong; use the same on every node"
                         : "a token is needed; give --token-file or "
                           "set " TOKEN_VARIABLE;
    if (outcome->observer)
        return "the run has a key that this host lacks; if it is your run, "
               "copy " KEY_FILE_LABEL " from one of its nodes";
    if (has_token)
        return "it has no token, and this node has; use the same on every node";
    if (!gate->only_run && proof->mac)
        return "its key differs from this node's; if it is your rendezvousd, "
               "copy " KEY_FILE_LABEL " from its host, or give it and every "
               "node the same " TOKEN_VARIABLE;
    if (!gate->only_run)
        return "it admits only holders of its key, which this launcher lacks "
               "or, in a Slurm step, does not use; if it is your rendezvousd, "
               "give it and every node the same " TOKEN_VARIABLE;
    if (proof->mac)
        return "its key differs from this node's. If that is another user's "
               "run, choose another port. If it is yours, " KEY_ADVICE;
    return "it admits only holders of its key, which a launcher does not use "
           "in a Slurm step or with --no-auth; if it is your run, " STEP_ADVICE;
}

/* Whether a caller without the step's secret may try to take a task's place. */
static bool may_claim_task(const struct exchange *exchange,
                           const struct gate *gate)
{
    int task = exchange->outcome.task;

    return gate->rule == RULE_STEP && exchange->names_our_step && task >= 0 &&
           task < gate->step.tasks && exchange->origin != CALL_IS_FROM_OUTSIDE;
}

/* Whether it is enough that the kernel knows the caller as our own user. */
static bool own_user_suffices(const struct exchange *exchange,
                              const struct gate *gate)
{
    const struct outcome *outcome = &exchange->outcome;

    if (gate->rule == RULE_KEY)
        return outcome->observer;
    if (gate->rule != RULE_STEP)
        return gate->rule == RULE_UID;
    /* This is rankctl, or our own task has started more than one launcher. */
    return (outcome->observer && outcome->task < 0) ||
           (exchange->names_our_step && outcome->task == gate->step.own_task);
}

static void answer_proof(struct exchange *exchange, const struct gate *gate,
                         const struct handshake *proof)
{
    struct outcome *outcome = &exchange->outcome;
    const char *token =
        gate->rule == RULE_STEP ? gate->step.secret : gate->token;
    bool by_token =
        exchange_verify_mac(exchange, SIGNED_BY_CALLER, token, proof->mac);
    enum credential_verdict verdict =
        judge_credential(exchange, gate, proof->credential);
    bool by_munge = verdict == CREDENTIAL_GOOD && !by_token &&
                    (gate->rule == RULE_MUNGE || gate->rule == RULE_KEY);

    outcome->rule = by_munge ? RULE_MUNGE : gate->rule;
    outcome->passed_rule =
        by_token || by_munge || gate->rule == RULE_NONE ||
        (exchange->is_own_user && own_user_suffices(exchange, gate));
    outcome->only_claims_task =
        !outcome->passed_rule && may_claim_task(exchange, gate);
    if (gate->rule == RULE_MUNGE && verdict == CREDENTIAL_UNCHECKED) {
        put_off(exchange, outcome->reason.text);
    } else if (outcome->only_claims_task &&
               exchange->origin == CALL_NOT_YET_KNOWN) {
        put_off(exchange, "it is still looking up the step's nodes");
    } else if (outcome->passed_rule || outcome->only_claims_task ||
               (outcome->observer && verdict == CREDENTIAL_GOOD)) {
        outcome->step = HANDSHAKE_DONE;
        if (!exchange_reply_signed(exchange, SIGNED_BY_COORDINATOR,
                                   (struct handshake){.node = gate->node},
                                   by_token ? token : NULL,
                                   by_munge && !outcome->observer))
            put_off(exchange, "MUNGE has stopped answering there");
    } else {
        refuse(exchange, HANDSHAKE_REFUSED,
               explain_refusal(exchange, gate, proof));
    }
}

void handshake_admit(struct exchange *exchange, const struct gate *gate,
                     const struct message *message)
{
    bool challenged = *exchange->gate_nonce;

    if (message->type == MESSAGE_HELLO && !challenged)
        answer_hello(exchange, gate, &message->handshake);
    else if (message->type == MESSAGE_PROOF && challenged)
        answer_proof(exchange, gate, &message->handshake);
    else
        exchange_break_off(exchange);
}
