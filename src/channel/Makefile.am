noinst_LIBRARIES += libcroft-channel.a
libcroft_channel_a_SOURCES = \
	src/channel/record.c src/channel/record.h \
	src/channel/stream.c src/channel/stream.h
CHANNEL_LIBS = libcroft-channel.a $(COMMON_LIBS)
