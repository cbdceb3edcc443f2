/*
 * Finds TCPStore requests in a stream of bytes, with no allocation or I/O.
 * A request is an opcode and its fields; nothing gives its total length.
 */
#ifndef RANKRUN_STORE_REQUEST_H
#define RANKRUN_STORE_REQUEST_H

#include <stdint.h>

#include "src/store/blob.h"

#define REQUEST_MAGIC 0x3C85F7CE
#define REQUEST_MAX_KEY_BYTES 8192
#define REQUEST_MAX_VALUE_BYTES (8 << 20)
#define REQUEST_MAX_KEYS 131072

/*
 * We buffer a request until it is complete, and the limits above would allow
 * one of a TiB.
 */
#define REQUEST_MAX_BYTES (256 << 20)

/* The opcodes, as PyTorch 2.2 and later number them on the wire. */
enum operation {
    OP_VALIDATE,
    OP_SET,
    OP_COMPARE_SET,
    OP_GET,
    OP_ADD,
    OP_CHECK,
    OP_WAIT,
    OP_GET_NUM_KEYS,
    OP_DELETE_KEY,
    OP_APPEND,
    OP_MULTI_GET,
    OP_MULTI_SET,
    OP_CANCEL_WAIT,
    OP_PING,
    OP_QUEUE_PUSH,
    OP_QUEUE_POP,
    OP_QUEUE_LEN,
    OP_LIST_KEYS,
    OP_BARRIER,
    OP_COUNT,
};

enum dialect {
    DIALECT_NONE,
    DIALECT_OLD, /* PyTorch 1.13 to 2.1 */
    DIALECT_CURRENT,
};

/* Tells the client's dialect from the first four bytes of its connection. */
enum dialect request_dialect(const unsigned char greeting[4]);

/* How far an unfinished request has been checked. Starts zeroed. */
struct request_scan {
    size_t checked_bytes;
    uint32_t groups_left;
    uint8_t field;
};

struct request {
    enum operation operation;
    size_t length;
    const char *unread; /* the next field to take */
};

enum request_status {
    REQUEST_COMPLETE,
    REQUEST_PARTIAL,
    REQUEST_UNKNOWN,
    REQUEST_AMBIGUOUS,
    REQUEST_TOO_BIG,
};

/*
 * Looks for a request at the start of input. After REQUEST_PARTIAL, call again
 * with the same scan and a longer input: only the new part is read.
 */
enum request_status request_parse(struct request_scan *scan,
                                  enum dialect dialect, struct span input,
                                  struct request *request);

/* These take the fields of a complete request in turn. */
uint32_t request_take_u32(struct request *request);
int64_t request_take_i64(struct request *request);
struct span request_take_span(struct request *request);

#endif
