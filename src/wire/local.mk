noinst_LIBRARIES += libwire.a
libwire_a_SOURCES = \
	src/wire/cause.c src/wire/cause.h \
	src/wire/channel.c src/wire/channel.h \
	src/wire/json_text.c src/wire/json_text.h \
	src/wire/message.c src/wire/message.h
