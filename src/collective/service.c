#include "launcher/service.h"

static void *create(const struct service_context *context)
{
    return NULL;
}

const struct service collective_service = {.create = create};
