#include "src/wire/store_message.h"

#include "src/wire/fields.h"

/* clang-format off */
#define OWNER store_check
const struct field store_check_fields[] = {
    COUNT(id), STRING(store_address), STRING(client_address), PORT(store_port),
    INTS(client_ports, 1, MAX_PORT), INT(part, 0, MAX_NODES),
    INT(parts, 0, MAX_NODES), INTS(owners, 0, OWNER_OWN_USER), {0}};
/* clang-format on */
