/*
 * A store and its clients in one thread, joined by socket pairs. Each call
 * runs the loop until it is idle, so a reply that has not come is not late.
 */
#ifndef RANKRUN_TESTS_UNIT_STORE_FIXTURE_H
#define RANKRUN_TESTS_UNIT_STORE_FIXTURE_H

#include <stdbool.h>

#include "src/store/request.h"
#include "tests/support/unit.h"

/* Makes each test start with an empty store. */
void fixture_attach(TCase *tests);

void fixture_destroy_store(void);
void fixture_run(void);

/* Both return the client's end. fixture_connect sends the handshake. */
int fixture_open(const void *greeting);
int fixture_connect(void);

/*
 * Builds bytes from a layout: b is a byte (int), n an int64_t, s a string with
 * its length first, and v the same from a struct span. The sending and
 * expecting functions below take ownership of such a blob.
 */
struct blob *encode(const char *layout, ...);
struct blob *concat(struct blob *first, struct blob *second);

/* Returns how much the store took before it closed or stopped reading. */
size_t offer(int client, struct span bytes);

/* Reads all that the store has to say for now. */
struct blob *receive(int client);
bool is_closed(int client);

void say_blob(int client, struct blob *bytes);
void expect_blob(int client, struct blob *expected, const char *file, int line);

#define say(client, ...) say_blob(client, encode(__VA_ARGS__))
#define expect(client, ...) \
    expect_blob(client, encode(__VA_ARGS__), __FILE__, __LINE__)
#define expect_silence(client) expect(client, "")

/* An argument for n. */
#define N(number) ((int64_t)(number))

#endif
