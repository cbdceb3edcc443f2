#ifndef RANKRUN_WIRE_JSON_TEXT_H
#define RANKRUN_WIRE_JSON_TEXT_H

#include <jansson.h>

/* A string from any bytes, where json_string needs UTF-8. NULL gives null. */
json_t *json_text(const char *text);

#endif
