/*
 * Peer 3 speaks as PyTorch 2.1 does. A message is an opcode and its fields,
 * between blanks: #7 is a number or a count, and any other a key or a value.
 */
#include <endian.h>
#include <string.h>

#include "src/store/store.h"
#include "src/util/strv.h"
#include "tests/fuzz/fake_system.h"
#include "tests/fuzz/script.h"

#define OLD_PEER 3

static struct store *store;

/* The peer must send the rest of its first request itself. */
static int call_store(int peer)
{
    static const unsigned char current[] = {0x00, 0xce, 0xf7, 0x85};
    static const unsigned char old[] = {0x00, 0x01, 0x00, 0x00};
    const unsigned char *greeting = peer == OLD_PEER ? old : current;
    int other, fd = script_socket_pair(&other);

    REQUIRE(store_recognises(greeting));
    store_adopt(store, other, greeting);
    return fd;
}

static void frame_request(FILE *out, int peer, const char *rest, size_t size)
{
    struct strv words = {0};

    strv_split(&words, rest, " ");
    if (words.count > 0)
        fputc((unsigned char)strtoul(words.items[0], NULL, 10), out);
    for (size_t i = 1; i < words.count; i++) {
        const char *word = words.items[i];
        uint64_t number =
            htole64(*word == '#' ? strtoull(word + 1, NULL, 10) : strlen(word));

        fwrite(&number, sizeof(number), 1, out);
        fputs(*word == '#' ? "" : word, out);
    }
    strv_clear(&words);
}

void fuzz_store(const char *input, size_t size)
{
    if (size >= STORE_GREETING_BYTES)
        store_recognises((const unsigned char *)input);
    store = store_create(fake_system_open_loop());
    script_play(input, size,
                &(struct script_handlers){call_store, frame_request, NULL});
    store_destroy(store);
    fake_system_close_loop();
}
