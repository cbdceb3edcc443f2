noinst_LIBRARIES += libmember.a
libmember_a_SOURCES = \
	src/member/coordinator_link.c \
	src/member/failover.c \
	src/member/member.c src/member/member.h \
	src/member/member_internal.h
