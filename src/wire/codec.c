#include "src/wire/codec.h"

#include <stdlib.h>
#include <string.h>

#include "src/util/xalloc.h"
#include "src/wire/json_text.h"

/* Any list of lists.h, with its items as bytes. */
struct __attribute__((may_alias)) any_list {
    char *items;
    size_t count;
};

static int64_t number_at(const void *value, const struct field *field)
{
    return field->type == FIELD_INT ? *(const int *)value
                                    : *(const int64_t *)value;
}

static bool values_equal(const void *a, const void *b,
                         const struct field *field)
{
    const struct any_list *first = a, *second = b;

    switch (field->type) {
    case FIELD_BOOL:
        return *(const bool *)a == *(const bool *)b;
    case FIELD_STRING:
        return streq(*(char *const *)a, *(char *const *)b);
    case FIELD_STRUCT:
        return codec_equal(a, b, field->fields);
    case FIELD_LIST:
        for (size_t i = 0; i < first->count && i < second->count; i++)
            if (!values_equal(first->items + i * field->item_size,
                              second->items + i * field->item_size,
                              field->fields))
                return false;
        return first->count == second->count;
    default:
        return number_at(a, field) == number_at(b, field);
    }
}

bool codec_equal(const void *a, const void *b, const struct field *fields)
{
    for (; fields->type != FIELD_END; fields++)
        if (!values_equal((const char *)a + fields->offset,
                          (const char *)b + fields->offset, fields))
            return false;
    return true;
}

/* Whether a reader would assume this value if the field were missing. */
static bool is_default(const char *value, const struct field *field)
{
    switch (field->type) {
    case FIELD_BOOL:
        return !*(const bool *)value;
    case FIELD_STRING:
        return !*(char *const *)value;
    case FIELD_STRUCT:
        for (field = field->fields; field->type != FIELD_END; field++)
            if (!is_default(value + field->offset, field))
                return false;
        return true;
    case FIELD_LIST:
        return ((const struct any_list *)value)->count == 0;
    default:
        return number_at(value, field) == 0 && field->min <= 0;
    }
}

static json_t *encode_value(const void *value, const struct field *field)
{
    const struct any_list *list = value;
    json_t *array;

    switch (field->type) {
    case FIELD_BOOL:
        return json_boolean(*(const bool *)value);
    case FIELD_STRING:
        return json_text(*(char *const *)value);
    case FIELD_STRUCT:
        return codec_encode(value, field->fields);
    case FIELD_LIST:
        array = xcheck(json_array());
        for (size_t i = 0; i < list->count; i++)
            json_array_append_new(
                array, encode_value(list->items + i * field->item_size,
                                    field->fields));
        return array;
    default:
        /*
         * The reader would close the connection on a number out of range, and
         * we would send the same message on every new one.
         */
        return json_integer(
            MAX(field->min, MIN(number_at(value, field), field->max)));
    }
}

json_t *codec_encode(const void *body, const struct field *fields)
{
    json_t *object = xcheck(json_object());

    for (; fields->type != FIELD_END; fields++) {
        const char *value = (const char *)body + fields->offset;

        if (!is_default(value, fields))
            json_object_set_new_nocheck(object, fields->name,
                                        encode_value(value, fields));
    }
    return object;
}

/* json is NULL for a field that the message lacks. */
static bool decode_value(void *value, const struct field *field,
                         const json_t *json)
{
    struct any_list *list = value;
    json_int_t number = json_integer_value(json);

    switch (field->type) {
    case FIELD_BOOL:
        *(bool *)value = json_is_true(json);
        return !json || json_is_boolean(json);
    case FIELD_STRING:
        *(char **)value = xstrdup(json_string_value(json));
        return json ? json_is_string(json) : !field->required;
    case FIELD_STRUCT:
        return (!json || json_is_object(json)) &&
               codec_decode(value, field->fields, json);
    case FIELD_LIST:
        list->count = json_array_size(json);
        if (list->count > 0)
            list->items = xcalloc(list->count, field->item_size);
        for (size_t i = 0; i < list->count; i++)
            if (!decode_value(list->items + i * field->item_size, field->fields,
                              json_array_get(json, i)))
                return false;
        return !json || json_is_array(json);
    default:
        if (field->type == FIELD_INT)
            *(int *)value = (int)number;
        else
            *(int64_t *)value = number;
        return (!json || json_is_integer(json)) && number >= field->min &&
               number <= field->max;
    }
}

bool codec_decode(void *body, const struct field *fields, const json_t *object)
{
    for (; fields->type != FIELD_END; fields++)
        if (!decode_value((char *)body + fields->offset, fields,
                          json_object_get(object, fields->name)))
            return false;
    return true;
}

static void own_value(void *value, const struct field *field)
{
    struct any_list *list = value;

    if (field->type == FIELD_STRING) {
        *(char **)value = xstrdup(*(char **)value);
    } else if (field->type == FIELD_STRUCT) {
        codec_own(value, field->fields);
    } else if (field->type == FIELD_LIST) {
        list->items = list->count == 0
                          ? NULL
                          : memcpy(xcalloc(list->count, field->item_size),
                                   list->items, list->count * field->item_size);
        for (size_t i = 0; i < list->count; i++)
            own_value(list->items + i * field->item_size, field->fields);
    }
}

void codec_own(void *body, const struct field *fields)
{
    for (; fields->type != FIELD_END; fields++)
        own_value((char *)body + fields->offset, fields);
}

static void free_value(void *value, const struct field *field)
{
    struct any_list *list = value;

    if (field->type == FIELD_STRING) {
        free(*(char **)value);
    } else if (field->type == FIELD_STRUCT) {
        codec_free(value, field->fields);
    } else if (field->type == FIELD_LIST) {
        for (size_t i = 0; i < list->count; i++)
            free_value(list->items + i * field->item_size, field->fields);
        free(list->items);
    }
}

void codec_free(void *body, const struct field *fields)
{
    for (; fields->type != FIELD_END; fields++)
        free_value((char *)body + fields->offset, fields);
}
