noinst_LIBRARIES += libwire.a
libwire_a_SOURCES = \
	src/wire/ballot_message.c src/wire/ballot_message.h \
	src/wire/cause.c src/wire/cause.h \
	src/wire/channel.c src/wire/channel.h \
	src/wire/codec.c src/wire/codec.h \
	src/wire/collective_message.c src/wire/collective_message.h \
	src/wire/debug_message.c src/wire/debug_message.h \
	src/wire/fields.h \
	src/wire/health_message.c src/wire/health_message.h \
	src/wire/json_text.c src/wire/json_text.h \
	src/wire/lists.h \
	src/wire/message.c src/wire/message.h \
	src/wire/record_message.c src/wire/record_message.h \
	src/wire/safeguard_message.c src/wire/safeguard_message.h \
	src/wire/shard_message.c src/wire/shard_message.h \
	src/wire/shared_value_message.c src/wire/shared_value_message.h \
	src/wire/stall_message.c src/wire/stall_message.h \
	src/wire/stall_timing.h \
	src/wire/state_cache.c src/wire/state_cache.h \
	src/wire/step_message.c src/wire/step_message.h \
	src/wire/store_message.c src/wire/store_message.h \
	src/wire/timing.h

check_PROGRAMS += tests/unit/message
tests_unit_message_SOURCES = \
	$(UNIT_MAIN) $(UNIT_RANDOM) tests/unit/message.c
tests_unit_message_LDADD = \
	libwire.a libutil.a $(JANSSON_LIBS) $(CHECK_LIBS)
