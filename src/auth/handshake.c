#include "auth/handshake.h"

#include <stdlib.h>
#include <string.h>

#include "net/peer_uid.h"
#include "util/random.h"
#include "util/text.h"
#include "util/xalloc.h"

static const char *const rule_names[] = {
    [RULE_NONE] = "none",
    [RULE_UID] = "uid",
    [RULE_TOKEN] = "token",
};

static void send_step(struct channel *channel, enum message_type type,
                      struct handshake body)
{
    channel_send(channel, &(struct message){.type = type, .handshake = body});
}

static enum handshake_step refuse(struct channel *channel,
                                  enum handshake_step step, const char *reason,
                                  struct error *error)
{
    error_set(error, "%s", reason);
    channel_send(channel,
                 &(struct message){
                     .type = MESSAGE_REFUSE,
                     .remark = {error->text, step == HANDSHAKE_REFUSED},
                 });
    return step;
}

static enum handshake_step answer_hello(struct admission *admission,
                                        const struct gate *gate,
                                        struct channel *channel,
                                        const struct handshake *hello,
                                        struct error *error)
{
    if (gate->only_run && !text_equal(gate->only_run, hello->run))
        return refuse(channel, HANDSHAKE_ELSEWHERE,
                      "that port serves a run with another id; give every node "
                      "the same --rdzv-id, and each run a port of its own",
                      error);
    if (hello->version != PROTOCOL_VERSION)
        return refuse(channel, HANDSHAKE_REFUSED,
                      "it is release " PACKAGE_VERSION
                      ", whose protocol differs; use one release on all nodes",
                      error);
    if (gate->rule == RULE_UID && !peer_is_own_user(channel_fd(channel)))
        return refuse(channel, HANDSHAKE_REFUSED,
                      "that port serves a one-node run, which admits only its "
                      "own user on its own host",
                      error);
    admission->run = xstrdup(hello->run);
    admission->member_nonce = xstrdup(hello->nonce);
    random_hex(admission->nonce, sizeof(admission->nonce));
    send_step(channel, MESSAGE_CHALLENGE,
              (struct handshake){.rule = rule_names[gate->rule],
                                 .nonce = admission->nonce});
    return HANDSHAKE_GOES_ON;
}

static enum handshake_step answer_proof(const struct admission *admission,
                                        const struct gate *gate,
                                        struct channel *channel,
                                        const char *mac, struct error *error)
{
    struct token_exchange exchange = {admission->run, admission->member_nonce,
                                      admission->nonce};
    struct handshake welcome = {.node = gate->node, .daemon = !gate->only_run};
    struct token_proof proof;

    if (gate->rule == RULE_TOKEN) {
        if (!token_verify(gate->token, TOKEN_MEMBER, &exchange, mac))
            return refuse(channel, HANDSHAKE_REFUSED,
                          mac ? "the token is wrong; use the same on every node"
                              : "a token is needed; give --token-file or "
                                "set " TOKEN_VARIABLE,
                          error);
        proof = token_prove(gate->token, TOKEN_COORDINATOR, &exchange);
        welcome.mac = proof.text;
    }
    send_step(channel, MESSAGE_WELCOME, welcome);
    return HANDSHAKE_DONE;
}

enum handshake_step admission_receive(struct admission *admission,
                                      const struct gate *gate,
                                      struct channel *channel,
                                      const struct message *message,
                                      struct error *error)
{
    if (message->type == MESSAGE_HELLO && !admission->run)
        return answer_hello(admission, gate, channel, &message->handshake,
                            error);
    if (message->type == MESSAGE_PROOF && admission->run)
        return answer_proof(admission, gate, channel, message->handshake.mac,
                            error);
    return HANDSHAKE_BROKEN;
}

void admission_clear(struct admission *admission)
{
    free(admission->run);
    free(admission->member_nonce);
}

void application_begin(struct application *application, struct channel *channel)
{
    random_hex(application->nonce, sizeof(application->nonce));
    send_step(channel, MESSAGE_HELLO,
              (struct handshake){.version = PROTOCOL_VERSION,
                                 .run = application->run,
                                 .nonce = application->nonce});
}

static struct token_exchange exchange_of(const struct application *application)
{
    return (struct token_exchange){application->run, application->nonce,
                                   application->coordinator_nonce};
}

static enum handshake_step answer_challenge(struct application *application,
                                            struct channel *channel,
                                            const struct handshake *challenge,
                                            struct error *error)
{
    struct token_exchange exchange = exchange_of(application);
    struct token_proof proof;

    if (strlen(challenge->nonce) != TOKEN_NONCE_SIZE - 1)
        return HANDSHAKE_BROKEN;
    memcpy(application->coordinator_nonce, challenge->nonce, TOKEN_NONCE_SIZE);
    for (enum rule rule = 0; rule < COUNT_OF(rule_names); rule++)
        if (text_equal(challenge->rule, rule_names[rule]))
            application->rule = rule;
    if (application->token && application->rule != RULE_TOKEN) {
        error_set(error, "it has no token, and this node has; use the same on "
                         "every node");
        return HANDSHAKE_REFUSED;
    }
    if (application->token)
        proof = token_prove(application->token, TOKEN_MEMBER, &exchange);
    send_step(
        channel, MESSAGE_PROOF,
        (struct handshake){.mac = application->token ? proof.text : NULL});
    return HANDSHAKE_GOES_ON;
}

enum handshake_step application_receive(struct application *application,
                                        struct channel *channel,
                                        const struct message *message,
                                        struct error *error)
{
    struct token_exchange exchange = exchange_of(application);
    bool challenged = *application->coordinator_nonce;

    if (message->type == MESSAGE_REFUSE) {
        error_set(error, "%s", message->remark.text);
        return message->remark.serious ? HANDSHAKE_REFUSED
                                       : HANDSHAKE_ELSEWHERE;
    }
    if (message->type == MESSAGE_CHALLENGE && !challenged)
        return answer_challenge(application, channel, &message->handshake,
                                error);
    if (message->type != MESSAGE_WELCOME || !challenged)
        return HANDSHAKE_BROKEN;
    if (application->token &&
        !token_verify(application->token, TOKEN_COORDINATOR, &exchange,
                      message->handshake.mac)) {
        error_set(error, "it could not prove that it holds the token");
        return HANDSHAKE_REFUSED;
    }
    return HANDSHAKE_DONE;
}
