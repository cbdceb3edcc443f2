#include "src/wire/health_message.h"

#include <stdlib.h>
#include <string.h>

#include "src/util/xalloc.h"
#include "src/wire/codec.h"
#include "src/wire/json_text.h"

#define NODE_NAME_MAX_BYTES 255

/* clang-format off */
#define OWNER node_health
const struct field node_health_fields[] = {
    BOOL(has_result), INT64(round, 0), INT(fault, 0, NODE_FAULT_FOLDER),
    STRING(finding), STRING(program_xid), STRING(driver), STRING(ports), {0}};
#undef OWNER

#define OWNER bad_node
const struct field bad_node_fields[] = {
    REQUIRED_STRING(node), INT(fault, 0, NODE_FAULT_COUNT - 1),
    REQUIRED_STRING(reason), INT(action, 0, NODE_ACTION_COUNT - 1),
    COUNT(attempt), {0}};
#undef OWNER

#define OWNER bad_nodes_message
const struct field bad_nodes_fields[] = {STRUCTS(list, bad_node_fields), {0}};
/* clang-format on */

const char *node_fault_name(enum node_fault fault)
{
    static const char *const names[NODE_FAULT_COUNT] = {
        [NODE_FAULT_NONE] = "none",
        [NODE_FAULT_GPU] = "gpu",
        [NODE_FAULT_INFINIBAND] = "infiniband",
        [NODE_FAULT_HEALTH_CHECK] = "health_check",
        [NODE_FAULT_FOLDER] = "folder",
        [NODE_FAULT_NETWORK] = "network",
        [NODE_FAULT_LOST] = "node_lost",
        [NODE_FAULT_CANNOT_START] = "cannot_start",
        [NODE_FAULT_FAILURES] = "repeated_failures",
        [NODE_FAULT_STRAGGLER] = "straggler",
        [NODE_FAULT_SHARDS] = "failed_shards",
    };

    return names[fault];
}

const char *node_action_name(enum node_action action)
{
    static const char *const names[NODE_ACTION_COUNT] = {
        [NODE_WARNED] = "warned",     [NODE_SET_ASIDE] = "set_aside",
        [NODE_REMOVED] = "removed",   [NODE_ENDED_RUN] = "ended_run",
        [NODE_EXCLUDED] = "excluded",
    };

    return names[action];
}

bool node_fault_is_hardware(enum node_fault fault)
{
    return fault == NODE_FAULT_GPU || fault == NODE_FAULT_INFINIBAND ||
           fault == NODE_FAULT_HEALTH_CHECK;
}

bool node_fault_is_certain(enum node_fault fault)
{
    return fault != NODE_FAULT_FAILURES && fault != NODE_FAULT_STRAGGLER &&
           fault != NODE_FAULT_SHARDS;
}

void node_health_replace(struct node_health *kept,
                         const struct node_health *fresh)
{
    struct node_health old = *kept;

    *kept = *fresh;
    codec_own(kept, node_health_fields);
    node_health_clear(&old);
}

void node_health_clear(struct node_health *kept)
{
    codec_free(kept, node_health_fields);
    *kept = (struct node_health){0};
}

const struct bad_node *bad_nodes_find(const struct bad_node_list *list,
                                      const char *node, enum node_fault fault)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].fault == (int)fault &&
            strncmp(list->items[i].node, node, NODE_NAME_MAX_BYTES) == 0)
            return &list->items[i];
    return NULL;
}

bool bad_nodes_put(struct bad_node_list *list, struct bad_node entry)
{
    struct bad_node *slot =
        (struct bad_node *)bad_nodes_find(list, entry.node, entry.fault);

    if (!slot && list->count >= MAX_BAD_NODES)
        return false;

    char *reason = str_printable(entry.reason);
    str_truncate(reason, FINDING_MAX_BYTES);
    entry.reason = reason;
    entry.node = xstrndup(entry.node, NODE_NAME_MAX_BYTES);

    bool has_changed = !slot || !codec_equal(slot, &entry, bad_node_fields);
    if (slot) {
        codec_free(slot, bad_node_fields);
    } else {
        struct bad_node *items =
            xreallocarray((void *)list->items, list->count + 1, sizeof(entry));

        slot = &items[list->count++];
        list->items = items;
    }
    *slot = entry;
    return has_changed;
}

void bad_nodes_clear(struct bad_node_list *list)
{
    codec_free(&(struct bad_nodes_message){*list}, bad_nodes_fields);
    *list = (struct bad_node_list){0};
}

json_t *bad_node_describe(const struct bad_node *entry)
{
    return xcheck(json_pack(
        "{so ss so ss si}", "node", json_text(entry->node), "kind",
        node_fault_name(entry->fault), "reason", json_text(entry->reason),
        "action", node_action_name(entry->action), "attempt", entry->attempt));
}

json_t *bad_nodes_describe(const struct bad_node_list *list)
{
    json_t *array = xcheck(json_array());

    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, bad_node_describe(&list->items[i]));
    return array;
}
