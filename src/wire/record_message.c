#include "src/wire/record_message.h"

#include "src/wire/cause.h"
#include "src/wire/fields.h"

/* clang-format off */
#define OWNER recorded_call
static const struct field call_fields[] = {
    INT(kind, 0, RECORDED_BLOCKS), INT(peer, NO_RANK, MAX_COUNT),
    INT64(signature, 0), STRING(text), STRING(within), STRING(location),
    STRING(caller), {0}};
#undef OWNER

#define OWNER rank_record
static const struct field rank_record_fields[] = {
    COUNT(rank), REQUIRED_STRING(key), STRING(label), COUNT(size),
    BOOL(has_hook), BOOL(has_watchdog), INT64(count, 0),
    INT64(unknown_up_to, 0), BOOL(has_left), STRUCT(last, call_fields),
    BOOL(has_hash), INT64(hash, 0), STRUCT(call, call_fields), INT64S(lines),
    {0}};
#undef OWNER

#define OWNER record_report
const struct field record_report_fields[] = {
    COUNT(attempt), COUNT(round), BOOL(is_part), BOOL(is_final),
    STRUCTS(records, rank_record_fields), {0}};
#undef OWNER

#define OWNER group_question
static const struct field group_question_fields[] = {
    REQUIRED_STRING(key), INT64(after, 0), INT64(number, 0), {0}};
#undef OWNER

#define OWNER record_question
const struct field record_question_fields[] = {
    COUNT(attempt), COUNT(round), BOOL(wants_calls), BOOL(is_done),
    STRUCTS(groups, group_question_fields), {0}};
/* clang-format on */
