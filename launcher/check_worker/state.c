#include "launcher/check_worker/state.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/client/call.h"
#include "src/util/xalloc.h"

static _Noreturn void give_up(const char *reason)
{
    fprintf(stderr, "rankrun: --check cannot go on: %s\n", reason);
    exit(EXIT_FAILURE);
}

/* Returns the answer's body, if the call is one that has an answer. */
static char *call_launcher(enum call_kind kind, int number, const char *body,
                           size_t length, struct call_header *answer)
{
    struct call_connection line;
    char *result = NULL;

    if (call_connect(&line) < 0 ||
        call_send(&line, kind, number, body, length) < 0 ||
        (answer && call_receive(&line, answer, &result) < 0))
        give_up("the launcher does not answer");
    close(line.fd);
    if (answer && answer->kind != CALL_ANSWER)
        give_up(result);
    return result;
}

json_t *check_all_gather(json_t *value)
{
    char *text =
        xcheck(json_dumps(xcheck(value), JSON_ENCODE_ANY | JSON_COMPACT));
    struct call_header answer;
    char *body = call_launcher(CALL_ALL_GATHER, 0, text, strlen(text), &answer);
    json_t *values = xcheck(json_array());
    uint32_t length;

    for (size_t at = 0; at + sizeof(length) <= answer.length; at += length) {
        memcpy(&length, body + at, sizeof(length));
        length = ntohl(length);
        at += sizeof(length);
        json_array_append_new(
            values, json_loadb(body + at, length, JSON_DECODE_ANY, NULL));
    }
    free(body);
    free(text);
    json_decref(value);
    return values;
}

const char *check_fact(const struct checked_node *node, const char *key)
{
    return json_string_value(json_object_get(node->facts, key));
}

int check_torch_gpus(const struct checked_node *node)
{
    return (int)json_integer_value(json_object_get(node->facts, "torch_gpus"));
}

void check_add_finding(struct checked_node *node, enum node_fault fault,
                       const char *format, ...)
{
    va_list args;

    va_start(args, format);
    strv_take(&node->findings, xvasprintf(format, args));
    va_end(args);
    if (!node->fault)
        node->fault = fault;
}

void check_report_bad_node(const struct checked_node *node)
{
    char *reason = strv_join(&node->findings, "; ");
    char *body = xasprintf("%s%c%s", node->name, '\0', reason);

    call_launcher(CALL_BAD_NODE, node->fault, body,
                  strlen(node->name) + 1 + strlen(reason), NULL);
    free(body);
    free(reason);
}
