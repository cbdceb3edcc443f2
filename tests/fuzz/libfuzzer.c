/* Gives libFuzzer the target that FUZZ_TARGET names. */
#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/seeded_random.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room,
                               unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

struct range {
    size_t start, end;
};

static fuzz_f *run;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    for (int i = 0; i < fuzz_target_count; i++)
        if (streq(fuzz_targets[i].name, getenv("FUZZ_TARGET")))
            run = fuzz_targets[i].run;
    if (!run) {
        fputs("set FUZZ_TARGET to a name in tests/fuzz/corpus\n", stderr);
        exit(EXIT_FAILURE);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *input = memcpy(xcalloc(size + 1, 1), data, size);

    run(input, size);
    free(input);
    return 0;
}

static int is_in_line(int byte)
{
    return byte != '\n';
}

/* The first run of such bytes at or after a random place. */
static struct range pick(const uint8_t *data, size_t size, int (*belongs)(int))
{
    size_t start = seeded_between(0, (int)size);

    while (start < size && !belongs(data[start]))
        start++;

    size_t end = start;
    while (start > 0 && belongs(data[start - 1]))
        start--;
    while (end < size && belongs(data[end]))
        end++;
    return (struct range){start, end};
}

static size_t replace(uint8_t *data, size_t size, size_t room, struct range old,
                      const char *text)
{
    size_t length = strlen(text), fresh = size - (old.end - old.start) + length;

    if (fresh > room)
        return size;
    memmove(data + old.start + length, data + old.end, size - old.end);
    for (size_t i = 0; i < length; i++)
        data[old.start + i] = text[i];
    return fresh;
}

static size_t change_number(uint8_t *data, size_t size, size_t room)
{
    static const char *const edges[] = {"-1",
                                        "1024",
                                        "32767",
                                        "65535",
                                        "100000",
                                        "9999999",
                                        "2147482622",
                                        "2147483647",
                                        "1099511627776",
                                        "9223372036854775807"};
    static const char *const small[] = {"0", "1", "2", "3", "4"};
    struct range number = pick(data, size, isdigit);

    return replace(data, size, room, number,
                   seeded_one_in(3) ? SEEDED_PICK(edges) : SEEDED_PICK(small));
}

static size_t change_truth(uint8_t *data, size_t size, size_t room)
{
    size_t from = seeded_between(0, (int)size);
    bool truth = seeded_one_in(2);
    const char *old = truth ? "false" : "true";
    const uint8_t *at = memmem(data + from, size - from, old, strlen(old));

    if (!at)
        return LLVMFuzzerMutate(data, size, room);
    return replace(data, size, room,
                   (struct range){at - data, at - data + strlen(old)},
                   truth ? "true" : "false");
}

static size_t copy_line(uint8_t *data, size_t size, size_t room)
{
    struct range from = pick(data, size, is_in_line);
    size_t to = pick(data, size, is_in_line).start;
    char *line = xasprintf("%.*s\n", (int)(from.end - from.start),
                           (const char *)data + from.start);

    size = replace(data, size, room, (struct range){to, to}, line);
    free(line);
    return size;
}

/* A random byte mostly just breaks the JSON, and reaches nothing behind it. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room,
                               unsigned seed)
{
    seeded_seed(seed);
    switch (seeded_between(0, 7)) {
    case 0:
    case 1:
        return change_number(data, size, room);
    case 2:
        return change_truth(data, size, room);
    case 3:
        return copy_line(data, size, room);
    case 4:
        return replace(data, size, room, pick(data, size, is_in_line), "");
    default:
        return LLVMFuzzerMutate(data, size, room);
    }
}
