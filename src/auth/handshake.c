#include "auth/handshake.h"

#include <stdlib.h>
#include <string.h>

#include "auth/credential.h"
#include "auth/token.h"
#include "util/random.h"
#include "util/text.h"
#include "util/xalloc.h"

static const char *const rule_names[] = {
    [RULE_NONE] = "none",
    [RULE_UID] = "uid",
    [RULE_MUNGE] = "munge",
    [RULE_TOKEN] = "token",
};

static void reply(struct exchange *exchange, enum message_type type,
                  struct handshake body)
{
    message_copy(&exchange->reply,
                 &(struct message){.type = type, .handshake = body});
}

static bool take_nonce(char nonce[NONCE_SIZE], const char *text)
{
    if (strlen(text) != NONCE_SIZE - 1)
        return false;
    memcpy(nonce, text, NONCE_SIZE);
    return true;
}

/* What a side signs. Only the last part varies in length. */
static char *statement_of(const struct exchange *exchange, bool by_gate)
{
    return xasprintf("rankrun %s %s %s %s",
                     by_gate                      ? "coordinator"
                     : exchange->outcome.observer ? "observer"
                                                  : "member",
                     exchange->caller_nonce, exchange->gate_nonce,
                     exchange->outcome.run);
}

static void send_proof(struct exchange *exchange, struct handshake body,
                       const char *token, bool with_credential)
{
    bool by_gate = body.node != NULL;
    char *statement = statement_of(exchange, by_gate);
    char *credential = with_credential ? credential_create(statement) : NULL;
    struct token_proof proof;

    if (token) {
        proof = token_prove(token, statement);
        body.mac = proof.text;
    }
    body.credential = credential;
    reply(exchange, by_gate ? MESSAGE_WELCOME : MESSAGE_PROOF, body);
    free(credential);
    free(statement);
}

static void end(struct exchange *exchange, enum handshake_step step,
                const char *reason)
{
    exchange->outcome.step = step;
    error_set(&exchange->outcome.reason, "%s", reason);
}

static void break_off(struct exchange *exchange)
{
    end(exchange, HANDSHAKE_BROKEN, "what listens there is not rankrun");
}

static void refuse(struct exchange *exchange, enum handshake_step step,
                   const char *reason)
{
    end(exchange, step, reason);
    message_copy(&exchange->reply,
                 &(struct message){.type = MESSAGE_REFUSE,
                                   .remark = {exchange->outcome.reason.text,
                                              step == HANDSHAKE_REFUSED}});
}

/* No refusal, so the caller tries again. */
static void put_off(struct exchange *exchange)
{
    exchange->outcome.step = HANDSHAKE_BROKEN;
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
    } else if (!take_nonce(exchange->caller_nonce, hello->nonce)) {
        break_off(exchange);
    } else {
        outcome->run = xstrdup(hello->run);
        outcome->observer = hello->observer;
        /* A daemon learns the owner even under a token, for rankctl's sake. */
        exchange->uses_munge = gate->rule == RULE_MUNGE ||
                               (gate->munge && gate->rule != RULE_NONE &&
                                (hello->observer || !gate->only_run));
        random_hex(exchange->gate_nonce, NONCE_SIZE);
        reply(exchange, MESSAGE_CHALLENGE,
              (struct handshake){.rule = rule_names[gate->rule],
                                 .nonce = exchange->gate_nonce,
                                 .munge = exchange->uses_munge});
    }
}

/* Sets the uid if the credential holds, and the reason if it is not enough. */
static enum credential_verdict judge_credential(struct exchange *exchange,
                                                const struct gate *gate,
                                                const char *credential,
                                                const char *statement)
{
    struct outcome *outcome = &exchange->outcome;
    uid_t uid;

    error_set(&outcome->reason,
              "it admits by MUNGE, which does not answer on this "
              "side; mount /run/munge if this is a container, or use a token "
              "on every node (--token-file)");
    if (!exchange->uses_munge || !credential)
        return CREDENTIAL_BAD;

    enum credential_verdict verdict =
        credential_verify(credential, statement, &uid, &outcome->reason);
    if (verdict != CREDENTIAL_GOOD)
        return verdict;
    outcome->uid = uid;
    error_set(&outcome->reason, "the run is another user's, not that of uid %u",
              uid);
    return !gate->only_run || uid == gate->owner ||
                   (outcome->observer && uid == 0)
               ? CREDENTIAL_GOOD
               : CREDENTIAL_BAD;
}

static const char *explain_refusal(const struct exchange *exchange,
                                   const struct gate *gate,
                                   const struct handshake *proof)
{
    if (gate->rule == RULE_MUNGE ||
        (exchange->outcome.observer && proof->credential && !proof->mac))
        return exchange->outcome.reason.text;
    if (gate->rule == RULE_UID)
        return "that port serves a one-node run, which admits only its own "
               "user "
               "on its own host";
    return proof->mac
               ? "the token is wrong; use the same on every node"
               : "a token is needed; give --token-file or set " TOKEN_VARIABLE;
}

static void answer_proof(struct exchange *exchange, const struct gate *gate,
                         const struct handshake *proof)
{
    struct outcome *outcome = &exchange->outcome;
    char *statement = statement_of(exchange, false);
    bool by_token = gate->rule == RULE_TOKEN &&
                    token_verify(gate->token, statement, proof->mac);

    outcome->uid = NO_UID;
    outcome->rule = gate->rule;

    enum credential_verdict verdict =
        judge_credential(exchange, gate, proof->credential, statement);
    bool by_munge = verdict == CREDENTIAL_GOOD;
    free(statement);
    if (gate->rule == RULE_MUNGE && verdict == CREDENTIAL_UNCHECKED) {
        put_off(exchange);
        return;
    }
    outcome->passed_rule = by_token || gate->rule == RULE_NONE ||
                           (gate->rule == RULE_UID && exchange->is_own_user) ||
                           (gate->rule == RULE_MUNGE && by_munge);
    if (!outcome->passed_rule && !(outcome->observer && by_munge)) {
        refuse(exchange, HANDSHAKE_REFUSED,
               explain_refusal(exchange, gate, proof));
        return;
    }
    outcome->step = HANDSHAKE_DONE;
    send_proof(
        exchange,
        (struct handshake){.node = gate->node, .daemon = !gate->only_run},
        by_token ? gate->token : NULL,
        gate->rule == RULE_MUNGE && gate->only_run);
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
        break_off(exchange);
}

void handshake_begin(struct exchange *exchange,
                     const struct applicant *applicant)
{
    exchange->outcome.run = xstrdup(applicant->run);
    exchange->outcome.observer = applicant->observer;
    random_hex(exchange->caller_nonce, NONCE_SIZE);
    reply(exchange, MESSAGE_HELLO,
          (struct handshake){.version = PROTOCOL_VERSION,
                             .run = applicant->run,
                             .nonce = exchange->caller_nonce,
                             .task = applicant->task,
                             .observer = applicant->observer});
}

static void answer_challenge(struct exchange *exchange,
                             const struct applicant *applicant,
                             const struct handshake *challenge)
{
    struct outcome *outcome = &exchange->outcome;

    for (enum rule rule = 0; rule < COUNT_OF(rule_names); rule++)
        if (text_equal(challenge->rule, rule_names[rule]))
            outcome->rule = rule;
    exchange->uses_munge = outcome->rule == RULE_MUNGE;
    if (!take_nonce(exchange->gate_nonce, challenge->nonce))
        break_off(exchange);
    else if (applicant->token && !applicant->observer &&
             outcome->rule != RULE_TOKEN)
        end(exchange, HANDSHAKE_REFUSED,
            "it has no token, and this node has; use the same on every node");
    else
        send_proof(exchange, (struct handshake){0},
                   outcome->rule == RULE_TOKEN ? applicant->token : NULL,
                   challenge->munge);
}

static bool is_of_our_uid(const char *credential, const char *statement)
{
    struct error unused;
    uid_t theirs, ours;

    return credential &&
           credential_verify(credential, statement, &theirs, &unused) ==
               CREDENTIAL_GOOD &&
           credential_own_uid(&ours) && theirs == ours;
}

static void take_welcome(struct exchange *exchange,
                         const struct applicant *applicant,
                         const struct handshake *welcome)
{
    struct outcome *outcome = &exchange->outcome;
    char *statement = statement_of(exchange, true);
    bool is_member = !applicant->observer;

    outcome->step = HANDSHAKE_DONE;
    outcome->node = xstrdup(welcome->node);
    outcome->daemon = welcome->daemon;
    if (is_member && applicant->token &&
        !token_verify(applicant->token, statement, welcome->mac))
        end(exchange, HANDSHAKE_REFUSED,
            "it could not prove that it holds the token");
    else if (welcome->daemon && applicant->no_daemon)
        end(exchange, HANDSHAKE_ELSEWHERE, "a rendezvousd holds that port");
    else if (is_member && outcome->rule == RULE_MUNGE && !welcome->daemon &&
             !is_of_our_uid(welcome->credential, statement))
        end(exchange, HANDSHAKE_ELSEWHERE,
            "it could not prove that it is of our uid");
    free(statement);
}

void handshake_apply(struct exchange *exchange,
                     const struct applicant *applicant,
                     const struct message *message)
{
    bool challenged = *exchange->gate_nonce;

    if (message->type == MESSAGE_REFUSE)
        end(exchange,
            message->remark.serious ? HANDSHAKE_REFUSED : HANDSHAKE_ELSEWHERE,
            message->remark.text);
    else if (message->type == MESSAGE_NOTICE)
        end(exchange, HANDSHAKE_BROKEN, message->remark.text);
    else if (message->type == MESSAGE_CHALLENGE && !challenged)
        answer_challenge(exchange, applicant, &message->handshake);
    else if (message->type == MESSAGE_WELCOME && challenged)
        take_welcome(exchange, applicant, &message->handshake);
    else
        break_off(exchange);
}

void exchange_clear(struct exchange *exchange)
{
    message_clear(&exchange->reply);
    free(exchange->outcome.run);
    free(exchange->outcome.node);
}
