#include "launcher/service.h"

static void *create(const struct service_context *context)
{
    return NULL;
}

const struct service xgboost_service = {.create = create};
