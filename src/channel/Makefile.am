# Plain C, which the agent compiles for itself.
channel_plain_sources = \
	src/channel/assignment.c src/channel/assignment.h \
	src/channel/buffer.c src/channel/buffer.h \
	src/channel/host-service.c src/channel/host-service.h \
	src/channel/frame.c src/channel/frame.h \
	src/channel/record.c src/channel/record.h \
	src/channel/volume.h

noinst_LIBRARIES += libcroft-channel.a
libcroft_channel_a_SOURCES = $(channel_plain_sources) src/channel/stream.c src/channel/stream.h
CHANNEL_LIBS = libcroft-channel.a $(COMMON_LIBS)

check_LIBRARIES += libcroft-link-test.a
libcroft_link_test_a_SOURCES = tests/support/link.c tests/support/link.h
LINK_TEST_LIBS = libcroft-link-test.a libcroft-channel.a $(TEST_LIBS)

check_PROGRAMS += tests/unit/test-codecs tests/unit/test-stream
tests_unit_test_codecs_LDADD = $(LINK_TEST_LIBS)
tests_unit_test_stream_LDADD = $(LINK_TEST_LIBS)
