#include "wire/collective_message.h"

#include "wire/fields.h"

/* clang-format off */
#define OWNER collective_message
const struct field collective_fields[] = {COUNT(attempt), {0}};
/* clang-format on */
