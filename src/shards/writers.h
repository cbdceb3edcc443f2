/* Whether what a command has left running may still add to its result. */
#ifndef SHARDS_WRITERS_H
#define SHARDS_WRITERS_H

/* The name of such a process below us, or NULL. Free it. Accepts NULL. */
char *writers_find(const char *draft);

#endif
