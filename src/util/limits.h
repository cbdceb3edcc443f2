/* Limits that the options and the control protocol must agree on. */
#ifndef RANKRUN_UTIL_LIMITS_H
#define RANKRUN_UTIL_LIMITS_H

#define MAX_NODES 100000
#define MAX_TASKS 32767
#define MAX_WORKERS_PER_NODE 1024
#define MAX_PORT 65535
#define MAX_SIGNAL 64

#endif
