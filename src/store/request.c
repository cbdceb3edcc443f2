#include "src/store/request.h"

#include <endian.h>
#include <string.h>

#define OLD_AMBIGUOUS_OPCODE 8

/*
 * The fields of each request. 4 and 8 are integers of that many bytes, k is a
 * key and v is a value. A leading * is a count of how often the rest repeats.
 */
static const char *const layouts[OP_COUNT] = {
    [OP_VALIDATE] = "4",   [OP_SET] = "kv",        [OP_COMPARE_SET] = "kvv",
    [OP_GET] = "k",        [OP_ADD] = "k8",        [OP_CHECK] = "*k",
    [OP_WAIT] = "*k",      [OP_GET_NUM_KEYS] = "", [OP_DELETE_KEY] = "k",
    [OP_APPEND] = "kv",    [OP_MULTI_GET] = "*k",  [OP_MULTI_SET] = "*kv",
    [OP_CANCEL_WAIT] = "", [OP_PING] = "4",        [OP_QUEUE_PUSH] = "kv",
    [OP_QUEUE_POP] = "k",  [OP_QUEUE_LEN] = "k",   [OP_LIST_KEYS] = "",
    [OP_BARRIER] = "k8",
};

static uint64_t limit_of(char field)
{
    if (field == '*')
        return REQUEST_MAX_KEYS;
    return field == 'k' ? REQUEST_MAX_KEY_BYTES : REQUEST_MAX_VALUE_BYTES;
}

static uint64_t load(const void *bytes, size_t width)
{
    uint64_t number = 0;

    memcpy(&number, bytes, width);
    return le64toh(number);
}

enum dialect request_dialect(const unsigned char greeting[4])
{
    uint64_t size = load(greeting + 1, 3);
    int old_operation = greeting[0] + 1;

    if (greeting[0] == OP_VALIDATE && size == (REQUEST_MAGIC & 0xFFFFFF))
        return DIALECT_CURRENT;
    /* An old client that was given no world size opens with any request. */
    if (old_operation <= OP_WAIT && size > 0 &&
        size <= limit_of(layouts[old_operation][0]))
        return DIALECT_OLD;
    return DIALECT_NONE;
}

/*
 * PyTorch 2.1 has no VALIDATE, so its opcodes are all one lower than today's.
 * 1.13 and 2.0 agree with it up to opcode 6, and send their opcode 7 only on a
 * connection of its own, which we never recognise. Their opcode 8 is
 * DELETE_KEY, but 2.1's is APPEND. We refuse it, since a wrong guess would hang
 * the client or lose data.
 */
static enum request_status identify(enum dialect dialect, uint8_t opcode,
                                    enum operation *operation)
{
    int number = dialect == DIALECT_OLD ? opcode + 1 : opcode;

    if (dialect == DIALECT_OLD && opcode == OLD_AMBIGUOUS_OPCODE)
        return REQUEST_AMBIGUOUS;
    if (number > (dialect == DIALECT_OLD ? OP_CANCEL_WAIT : OP_BARRIER))
        return REQUEST_UNKNOWN;
    *operation = number;
    return REQUEST_COMPLETE;
}

static enum request_status scan_field(struct request_scan *scan, char field,
                                      struct span input)
{
    size_t available = input.length - scan->checked_bytes;
    size_t width = field == '4' ? sizeof(uint32_t) : sizeof(uint64_t);

    if (available < width)
        return REQUEST_PARTIAL;
    if (field != '4' && field != '8') {
        uint64_t size = load(input.bytes + scan->checked_bytes, width);

        if (size > limit_of(field))
            return REQUEST_TOO_BIG;
        if (field == '*')
            scan->groups_left = size;
        else
            width += size;
    }
    if (scan->checked_bytes + width > REQUEST_MAX_BYTES)
        return REQUEST_TOO_BIG;
    if (available < width)
        return REQUEST_PARTIAL;
    scan->checked_bytes += width;
    return REQUEST_COMPLETE;
}

static enum request_status scan_fields(struct request_scan *scan,
                                       const char *layout, struct span input)
{
    while (layout[scan->field]) {
        enum request_status status =
            scan_field(scan, layout[scan->field], input);

        if (status != REQUEST_COMPLETE)
            return status;
        scan->field++;
        if (layout[0] != '*')
            continue;
        if (!layout[scan->field]) {
            scan->groups_left--;
            scan->field = 1;
        }
        if (scan->groups_left == 0)
            break;
    }
    return REQUEST_COMPLETE;
}

enum request_status request_parse(struct request_scan *scan,
                                  enum dialect dialect, struct span input,
                                  struct request *request)
{
    if (input.length == 0)
        return REQUEST_PARTIAL;

    enum request_status status =
        identify(dialect, input.bytes[0], &request->operation);
    if (status != REQUEST_COMPLETE)
        return status;
    if (scan->checked_bytes == 0)
        scan->checked_bytes = 1;
    status = scan_fields(scan, layouts[request->operation], input);
    if (status != REQUEST_COMPLETE)
        return status;
    request->length = scan->checked_bytes;
    request->unread = input.bytes + 1;
    *scan = (struct request_scan){0};
    return REQUEST_COMPLETE;
}

static const char *take(struct request *request, size_t length)
{
    request->unread += length;
    return request->unread - length;
}

uint32_t request_take_u32(struct request *request)
{
    return load(take(request, sizeof(uint32_t)), sizeof(uint32_t));
}

int64_t request_take_i64(struct request *request)
{
    return (int64_t)load(take(request, sizeof(int64_t)), sizeof(int64_t));
}

struct span request_take_span(struct request *request)
{
    size_t length = request_take_i64(request);

    return (struct span){take(request, length), length};
}
