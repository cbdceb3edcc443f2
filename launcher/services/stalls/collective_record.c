/*
 * The memory is a header, a table of groups and a ring of calls, in slots of
 * one size. plugins/python/_rankrun_probe/collectives/record.py writes a call
 * first, then the header's count, and then the group's, so a call is complete
 * once any count shows it.
 *
 * We read the memory with pread and do not map it, which keeps it out of the
 * launcher's own size. The script could write anything there, so each number is
 * checked before it is used.
 */
#include "launcher/services/stalls/collective_record.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/util/xalloc.h"

#define SLOT_BYTES 256
#define MAX_GROUPS 256
#define RING_SLOTS 16384
#define RING_OFFSET ((off_t)SLOT_BYTES * (1 + MAX_GROUPS))
#define RECORD_BYTES (RING_OFFSET + (off_t)SLOT_BYTES * RING_SLOTS)
#define SLOTS_PER_READ 128
#define HASH_MASK ((1ULL << 40) - 1)

enum {
    HAS_HOOK = 1,
    HAS_WATCHDOG = 2
};

struct header {
    uint64_t calls;
    uint64_t groups;
    uint64_t destroyed_groups; /* the table starts with these */
};

struct group_slot {
    uint64_t count, unknown_up_to;
    uint32_t size, flags;
    char key[64], label[168];
};

struct call_slot {
    uint64_t number; /* 0 for a send or a receive */
    uint64_t hash;   /* the sum over the group's calls up to this one */
    union {
        uint32_t signature; /* of a collective */
        int32_t peer;       /* of a send or a receive */
    };
    uint32_t line;
    uint16_t group, kind;
    char text[64], within[40], location[62], caller[62];
};

_Static_assert(sizeof(struct group_slot) == SLOT_BYTES, "see record.py");
_Static_assert(sizeof(struct call_slot) == SLOT_BYTES, "see record.py");

struct group {
    struct group_slot slot;
    char *key;
    bool has_left, has_news;
};

struct collective_record {
    int fd;
    int rank, program;
    struct header header;
    struct group *groups;
    int group_count;
    struct call_slot last;
};

struct collective_record *collective_record_create(int rank, int program)
{
    int fd =
        memfd_create("rankrun-collectives", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (fd < 0)
        return NULL;
    if (ftruncate(fd, RECORD_BYTES) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) < 0) {
        close(fd);
        return NULL;
    }

    struct collective_record *record = xcalloc(1, sizeof(*record));
    record->fd = fd;
    record->rank = rank;
    record->program = program;
    return record;
}

void collective_record_destroy(struct collective_record *record)
{
    if (!record)
        return;
    for (int i = 0; i < record->group_count; i++)
        free(record->groups[i].key);
    close(record->fd);
    free(record->groups);
    free(record);
}

int collective_record_fd(const struct collective_record *record)
{
    return record->fd;
}

static void read_at(const struct collective_record *record, void *into,
                    size_t size, off_t offset)
{
    if (pread(record->fd, into, size, offset) != (ssize_t)size)
        memset(into, 0, size);
}

static struct header read_header(const struct collective_record *record)
{
    struct header header;

    read_at(record, &header, sizeof(header), 0);
    return header;
}

static off_t offset_of_call(uint64_t position)
{
    return RING_OFFSET + (off_t)(position % RING_SLOTS) * SLOT_BYTES;
}

static const char *keep_text(struct strv *texts, const char *field, size_t size)
{
    if (!*field)
        return NULL;

    char *text = xstrndup(field, size);
    char *printable = strv_take(texts, str_printable(text));
    free(text);
    return printable;
}

#define KEEP_TEXT(texts, field) keep_text(texts, field, sizeof(field))

static void refresh_group(struct collective_record *record, int index,
                          bool has_finished)
{
    struct group *group = &record->groups[index];
    struct group_slot slot;
    bool has_left =
        has_finished || (uint64_t)index < record->header.destroyed_groups;

    read_at(record, &slot, sizeof(slot), (off_t)SLOT_BYTES * (1 + index));
    group->has_news |= !group->key || slot.count != group->slot.count ||
                       has_left != group->has_left;
    if (!group->key)
        group->key = xasprintf("%d.%.*s", record->program,
                               (int)sizeof(slot.key), slot.key);
    group->slot = slot;
    group->has_left = has_left;
}

void collective_record_refresh(struct collective_record *record,
                               bool has_finished)
{
    uint64_t calls_before = record->header.calls;

    record->header = read_header(record);

    int count = (int)MIN(record->header.groups, MAX_GROUPS);
    if (count > record->group_count)
        record->groups =
            xreallocarray(record->groups, count, sizeof(*record->groups));
    while (record->group_count < count)
        record->groups[record->group_count++] = (struct group){0};
    for (int i = 0; i < record->group_count; i++)
        refresh_group(record, i, has_finished);
    if (record->header.calls == calls_before)
        return;
    read_at(record, &record->last, sizeof(record->last),
            offset_of_call(record->header.calls - 1));
    if (record->last.group < record->group_count)
        record->groups[record->last.group].has_news = true;
}

int collective_record_group_count(const struct collective_record *record)
{
    return record->group_count;
}

const char *collective_record_group_key(const struct collective_record *record,
                                        int group)
{
    return record->groups[group].key;
}

bool collective_record_has_news(const struct collective_record *record,
                                int group)
{
    return record->groups[group].has_news;
}

static struct recorded_call describe_call(const struct call_slot *slot,
                                          struct strv *texts)
{
    bool is_point_to_point = slot->kind == RECORDED_POINT_TO_POINT;

    return (struct recorded_call){
        .kind = MIN(slot->kind, RECORDED_BLOCKS),
        .signature = is_point_to_point ? 0 : slot->signature,
        .peer = is_point_to_point ? slot->peer : 0,
        .text = KEEP_TEXT(texts, slot->text),
        .within = KEEP_TEXT(texts, slot->within),
        .location = KEEP_TEXT(texts, slot->location),
        .caller = KEEP_TEXT(texts, slot->caller),
    };
}

struct rank_record collective_record_describe(struct collective_record *record,
                                              int group, struct strv *texts)
{
    const struct group_slot *slot = &record->groups[group].slot;
    struct rank_record described = {
        .rank = record->rank,
        .key = record->groups[group].key,
        .label = KEEP_TEXT(texts, slot->label),
        .size = (int)slot->size,
        .has_hook = slot->flags & HAS_HOOK,
        .has_watchdog = slot->flags & HAS_WATCHDOG,
        .count = (int64_t)slot->count,
        .unknown_up_to = (int64_t)slot->unknown_up_to,
        .has_left = record->groups[group].has_left,
    };

    record->groups[group].has_news = false;
    if (record->header.calls > 0 && record->last.group == group)
        described.last = describe_call(&record->last, texts);
    return described;
}

/*
 * Copies a group's call of this number, and the lines of the calls up to it if
 * `lines` is set. Returns how many calls it has found, or 0 if the worker has
 * overwritten that one.
 */
static size_t find_call(const struct collective_record *record, int group,
                        uint64_t number, struct call_slot *found,
                        int64_t *lines)
{
    struct call_slot slots[SLOTS_PER_READ];
    uint64_t end = read_header(record).calls;
    size_t count = 0, wanted = MIN(lines ? RECENT_LINES : 1, number);

    for (int reads = 0;
         end > 0 && number > 0 && reads <= RING_SLOTS / SLOTS_PER_READ;
         reads++) {
        uint64_t start = (end - 1) / SLOTS_PER_READ * SLOTS_PER_READ;

        read_at(record, slots, (end - start) * SLOT_BYTES,
                offset_of_call(start));
        /* The worker may have come round the ring while we were reading. */
        if (read_header(record).calls - start >= RING_SLOTS)
            break;
        for (size_t i = end - start; i-- > 0 && count < wanted;) {
            if (slots[i].group != group || slots[i].number != number - count)
                continue;
            if (count == 0)
                *found = slots[i];
            if (lines)
                lines[count] = slots[i].line;
            count++;
        }
        end = count < wanted ? start : 0;
    }
    return count;
}

void collective_record_answer(const struct collective_record *record, int group,
                              const struct group_question *question,
                              int64_t *lines, struct rank_record *answer,
                              struct strv *texts)
{
    const struct group_slot *slot = &record->groups[group].slot;
    uint64_t after = question->after, number = question->number;
    struct call_slot call, base = {0};
    /* The lines are of use even from a rank that has ended one call short. */
    size_t found =
        number <= slot->count + (lines != NULL)
            ? find_call(record, group, MIN(number, slot->count), &call, lines)
            : 0;

    if (lines)
        answer->lines = (struct int64_list){lines, found};
    if (found == 0 || number > slot->count)
        return;
    if (lines)
        answer->call = describe_call(&call, texts);
    /* A flight recorder that is read again may start the sum again. */
    struct group_slot latest;
    read_at(record, &latest, sizeof(latest), (off_t)SLOT_BYTES * (1 + group));
    answer->has_hash = after == latest.unknown_up_to ||
                       (after > latest.unknown_up_to &&
                        find_call(record, group, after, &base, NULL) > 0);
    answer->hash = (int64_t)((call.hash - base.hash) & HASH_MASK);
}
