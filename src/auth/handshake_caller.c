/* The caller's side of the handshake: which coordinators it accepts. */
#include "src/auth/handshake_internal.h"
#include "src/auth/key_file.h"
#include "src/util/random.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

void handshake_begin(struct exchange *exchange,
                     const struct applicant *applicant)
{
    exchange->outcome.run = xstrdup(applicant->run);
    exchange->outcome.observer = applicant->observer;
    random_hex(exchange->caller_nonce, NONCE_SIZE);
    exchange_reply(exchange, MESSAGE_HELLO,
                   (struct handshake){.version = PROTOCOL_VERSION,
                                      .run = applicant->run,
                                      .nonce = exchange->caller_nonce,
                                      .step = applicant->step,
                                      .task = applicant->task,
                                      .observer = applicant->observer});
}

/* A token and a key can prove each other, if their texts are the same. */
static const char *token_for(const struct applicant *applicant,
                             const struct outcome *outcome)
{
    if (outcome->rule == RULE_STEP)
        return applicant->step_secret;
    if (outcome->rule != RULE_TOKEN && outcome->rule != RULE_KEY)
        return NULL;
    if (applicant->token)
        return applicant->token;
    /* With --no-auth, it would be an open successor in a run that is closed. */
    return applicant->accepts_any_rule && !outcome->daemon ? NULL
                                                           : applicant->key;
}

static const char *object_to_step_rule(const struct applicant *applicant)
{
    if (!applicant->step)
        return "that run is in a Slurm step that has no token and no MUNGE, "
               "so it admits only that step's tasks; " STEP_ADVICE;
    /* Another user could hold the port, and only claim to have no MUNGE. */
    if (!applicant->needs_step_secret && credential_is_available())
        return "MUNGE answers on this node, but not on the coordinator's; if "
               "that is a container, mount /run/munge there, or "
               "else " STEP_ADVICE;
    return NULL;
}

/* Returns NULL if a member may join a coordinator that has this rule. */
static const char *object_to_rule(const struct applicant *applicant,
                                  const struct outcome *outcome)
{
    if (outcome->rule == RULE_TOKEN || outcome->rule == RULE_KEY)
        return NULL;
    if (applicant->token)
        return "it has no token, and this node has; use the same on every node";
    if (applicant->accepts_any_rule)
        return NULL;
    switch (outcome->rule) {
    case RULE_MUNGE:
        return outcome->daemon || applicant->uses_munge
                   ? NULL
                   : "that run is in a Slurm step, which uses no key, and this "
                     "launcher is outside Slurm; " STEP_ADVICE;
    case RULE_STEP:
        return object_to_step_rule(applicant);
    case RULE_UID:
        return "that port serves a one-node run; give every node the same "
               "--nnodes, and each run a port of its own";
    default:
        return outcome->daemon
                   ? "that rendezvousd admits anyone; give it and every node "
                     "the same " TOKEN_VARIABLE
                     ", or give --no-auth on every node"
                   : "it has --no-auth, so it could be anyone's; give "
                     "--no-auth on every node, or on none";
    }
}

static void answer_challenge(struct exchange *exchange,
                             const struct applicant *applicant,
                             const struct handshake *challenge)
{
    struct outcome *outcome = &exchange->outcome;

    for (enum rule rule = 0; rule < RULE_COUNT; rule++)
        if (text_equal(challenge->rule, rule_names[rule]))
            outcome->rule = rule;
    outcome->daemon = challenge->daemon;
    exchange->uses_munge =
        challenge->munge && (outcome->rule != RULE_KEY ||
                             applicant->uses_munge || applicant->observer);

    const char *objection =
        applicant->observer ? NULL : object_to_rule(applicant, outcome);
    if (!nonce_copy(exchange->gate_nonce, challenge->nonce))
        exchange_break_off(exchange);
    else if (outcome->daemon && applicant->no_daemon)
        exchange_end(exchange, HANDSHAKE_ELSEWHERE,
                     "a rendezvousd holds that port");
    else if (objection)
        exchange_end(exchange, HANDSHAKE_REFUSED, objection);
    else if (!exchange_reply_signed(
                 exchange, SIGNED_BY_CALLER,
                 (struct handshake){.by_key = !applicant->token},
                 token_for(applicant, outcome), exchange->uses_munge))
        exchange->uses_munge = false;
}

/*
 * A launcher must be of our own uid. A daemon runs under any, so its credential
 * shows only that it is on a host of this cluster.
 */
static void check_credential(struct exchange *exchange, const char *credential)
{
    struct outcome *outcome = &exchange->outcome;
    enum credential_verdict verdict = CREDENTIAL_BAD;
    uid_t theirs = NO_UID, ours = NO_UID;

    outcome->rule = RULE_MUNGE;
    if (credential && exchange->uses_munge)
        verdict = exchange_verify_credential(exchange, SIGNED_BY_COORDINATOR,
                                             credential, &theirs, &ours);
    if (verdict == CREDENTIAL_UNCHECKED)
        outcome->step = HANDSHAKE_BROKEN;
    else if (verdict == CREDENTIAL_BAD || (!outcome->daemon && theirs != ours))
        exchange_end(exchange, HANDSHAKE_ELSEWHERE,
                     outcome->daemon
                         ? "it could not prove that it has our MUNGE key"
                         : "it could not prove that it is of our uid");
}

static void take_welcome(struct exchange *exchange,
                         const struct applicant *applicant,
                         const struct handshake *welcome)
{
    struct outcome *outcome = &exchange->outcome;
    enum rule rule = outcome->rule;

    outcome->step = HANDSHAKE_DONE;
    outcome->node = xstrdup(welcome->node);
    if (applicant->observer ||
        exchange_verify_mac(exchange, SIGNED_BY_COORDINATOR,
                            token_for(applicant, outcome), welcome->mac))
        return;
    if (applicant->token)
        exchange_end(exchange, HANDSHAKE_REFUSED,
                     "it could not prove that it holds the token");
    else if (rule == RULE_MUNGE || (rule == RULE_KEY && exchange->uses_munge))
        check_credential(exchange, welcome->credential);
    else if (rule == RULE_TOKEN || rule == RULE_KEY)
        exchange_end(exchange, HANDSHAKE_REFUSED,
                     "it could not prove that it holds this node's key");
    else if (rule == RULE_STEP && applicant->needs_step_secret)
        exchange_end(exchange, HANDSHAKE_ELSEWHERE,
                     "it could not prove that it is of this run");
}

void handshake_apply(struct exchange *exchange,
                     const struct applicant *applicant,
                     const struct message *message)
{
    bool challenged = *exchange->gate_nonce;

    if (message->type == MESSAGE_REFUSE)
        exchange_end(exchange,
                     message->remark.serious ? HANDSHAKE_REFUSED
                                             : HANDSHAKE_ELSEWHERE,
                     message->remark.text);
    else if (message->type == MESSAGE_NOTICE)
        exchange_end(exchange, HANDSHAKE_BROKEN, message->remark.text);
    else if (message->type == MESSAGE_CHALLENGE && !challenged)
        answer_challenge(exchange, applicant, &message->handshake);
    else if (message->type == MESSAGE_WELCOME && challenged)
        take_welcome(exchange, applicant, &message->handshake);
    else
        exchange_break_off(exchange);
}
