# Plain C, which the agent compiles for itself.
channel_plain_sources = \
	src/channel/buffer.c src/channel/buffer.h \
	src/channel/frame.c src/channel/frame.h \
	src/channel/record.c src/channel/record.h

noinst_LIBRARIES += libcroft-channel.a
libcroft_channel_a_SOURCES = $(channel_plain_sources) src/channel/stream.c src/channel/stream.h
CHANNEL_LIBS = libcroft-channel.a $(COMMON_LIBS)
