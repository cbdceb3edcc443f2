#include "src/store/client.h"

#include <string.h>

enum {
    CHECK_READY = 0,
    CHECK_NOT_READY = 1,
    WAIT_CANCELLED = 1,
};

typedef const char *(*handler_f)(struct store_client *client,
                                 struct request *request);

static const char *validate(struct store_client *client,
                            struct request *request)
{
    if (client->validated || request_take_u32(request) != REQUEST_MAGIC)
        return "sent a bad handshake";
    client->validated = true;
    return NULL;
}

static const char *ping(struct store_client *client, struct request *request)
{
    replies_add_u32(&client->replies, request_take_u32(request));
    return NULL;
}

static const char *set(struct store_client *client, struct request *request)
{
    struct span key = request_take_span(request);

    table_set(client->table, key, request_take_span(request));
    return NULL;
}

static const char *multi_set(struct store_client *client,
                             struct request *request)
{
    for (int64_t left = request_take_i64(request); left > 0; left--)
        set(client, request);
    return NULL;
}

static const char *append(struct store_client *client, struct request *request)
{
    struct span key = request_take_span(request);

    table_append(client->table, key, request_take_span(request));
    return NULL;
}

static const char *compare_set(struct store_client *client,
                               struct request *request)
{
    struct span key = request_take_span(request);
    struct span expected = request_take_span(request);
    struct span desired = request_take_span(request);
    struct span held = blob_span(table_get(client->table, key));

    if (held.length == expected.length &&
        memcmp(held.bytes, expected.bytes, held.length) == 0)
        table_set(client->table, key, desired);

    struct blob *value = table_get(client->table, key);
    if (value)
        replies_add_blob(&client->replies, value);
    else
        replies_add_span(&client->replies, expected);
    return NULL;
}

static const char *get(struct store_client *client, struct request *request)
{
    replies_add_blob(&client->replies,
                     table_get(client->table, request_take_span(request)));
    return NULL;
}

static const char *multi_get(struct store_client *client,
                             struct request *request)
{
    for (int64_t left = request_take_i64(request); left > 0; left--)
        get(client, request);
    return NULL;
}

static const char *add(struct store_client *client, struct request *request)
{
    struct span key = request_take_span(request);
    int64_t sum;

    if (!table_add(client->table, key, request_take_i64(request), &sum))
        return "added to a value that is not a number";
    replies_add_i64(&client->replies, sum);
    return NULL;
}

static const char *delete_key(struct store_client *client,
                              struct request *request)
{
    replies_add_i64(&client->replies,
                    table_delete(client->table, request_take_span(request)));
    return NULL;
}

static const char *check(struct store_client *client, struct request *request)
{
    bool ready = true;

    for (int64_t left = request_take_i64(request); ready && left > 0; left--)
        ready = table_has(client->table, request_take_span(request));
    replies_add_u8(&client->replies, ready ? CHECK_READY : CHECK_NOT_READY);
    return NULL;
}

static const char *count_keys(struct store_client *client,
                              struct request *request)
{
    replies_add_i64(&client->replies, (int64_t)client->table->value_count);
    return NULL;
}

static void list_key_cb(struct span key, void *replies)
{
    replies_add_span(replies, key);
}

static const char *list_keys(struct store_client *client,
                             struct request *request)
{
    count_keys(client, request);
    table_each_key(client->table, list_key_cb, &client->replies);
    return NULL;
}

static const char *wait_for_keys(struct store_client *client,
                                 struct request *request)
{
    /*
     * Cancel any earlier wait: some clients time out without cancelling, and
     * then expect only one reply.
     */
    table_cancel(client->table, &client->waiter);
    for (int64_t left = request_take_i64(request); left > 0; left--) {
        struct span key = request_take_span(request);

        if (!table_has(client->table, key))
            table_await(client->table, key, &client->waiter);
    }
    if (!client->waiter.watches)
        replies_add_u8(&client->replies, CLIENT_STOP_WAITING);
    return NULL;
}

static const char *barrier(struct store_client *client, struct request *request)
{
    struct span key = request_take_span(request);
    int64_t size = request_take_i64(request);

    table_cancel(client->table, &client->waiter);
    if (!table_arrive(client->table, key, size, &client->waiter))
        return "used a value that is not a number as a barrier";
    return NULL;
}

static const char *cancel_wait(struct store_client *client,
                               struct request *request)
{
    table_cancel(client->table, &client->waiter);
    replies_add_u8(&client->replies, WAIT_CANCELLED);
    return NULL;
}

static const char *queue_push(struct store_client *client,
                              struct request *request)
{
    struct span key = request_take_span(request);

    table_push(client->table, key, request_take_span(request));
    return NULL;
}

static const char *queue_pop(struct store_client *client,
                             struct request *request)
{
    struct span key = request_take_span(request);
    size_t length = table_queue_length(client->table, key);
    struct blob *item = table_pop(client->table, key);

    replies_add_i64(&client->replies, (int64_t)length);
    if (item)
        replies_add_blob(&client->replies, item);
    blob_unref(item);
    return NULL;
}

static const char *queue_length(struct store_client *client,
                                struct request *request)
{
    struct span key = request_take_span(request);

    replies_add_i64(&client->replies,
                    (int64_t)table_queue_length(client->table, key));
    return NULL;
}

static const handler_f handlers[OP_COUNT] = {
    [OP_VALIDATE] = validate,
    [OP_SET] = set,
    [OP_COMPARE_SET] = compare_set,
    [OP_GET] = get,
    [OP_ADD] = add,
    [OP_CHECK] = check,
    [OP_WAIT] = wait_for_keys,
    [OP_GET_NUM_KEYS] = count_keys,
    [OP_DELETE_KEY] = delete_key,
    [OP_APPEND] = append,
    [OP_MULTI_GET] = multi_get,
    [OP_MULTI_SET] = multi_set,
    [OP_CANCEL_WAIT] = cancel_wait,
    [OP_PING] = ping,
    [OP_QUEUE_PUSH] = queue_push,
    [OP_QUEUE_POP] = queue_pop,
    [OP_QUEUE_LEN] = queue_length,
    [OP_LIST_KEYS] = list_keys,
    [OP_BARRIER] = barrier,
};

const char *client_apply(struct store_client *client, struct request *request)
{
    return handlers[request->operation](client, request);
}

void client_clear(struct store_client *client)
{
    table_cancel(client->table, &client->waiter);
    replies_clear(&client->replies);
}
