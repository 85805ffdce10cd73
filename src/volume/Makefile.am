noinst_LIBRARIES += libcroft-volume.a
libcroft_volume_a_SOURCES = \
	src/volume/archive-pack.c src/volume/archive-unpack.c src/volume/archive.h \
	src/volume/call.c src/volume/call.h \
	src/volume/contents.c src/volume/contents.h \
	src/volume/files.c src/volume/files.h \
	src/volume/folder.c src/volume/folder.h \
	src/volume/fs.c src/volume/fs.h \
	src/volume/fuse.c src/volume/fuse.h \
	src/volume/inode.c src/volume/inode.h \
	src/volume/locks.c src/volume/locks.h \
	src/volume/path.c src/volume/path.h \
	src/volume/replies.c src/volume/replies.h \
	src/volume/server.c src/volume/server.h \
	src/volume/session.c src/volume/session.h \
	src/volume/sync.c src/volume/sync.h \
	src/volume/tree.c src/volume/tree.h
VOLUME_LIBS = libcroft-volume.a libcroft-channel.a $(SERVICE_LIBS) $(ARCHIVE_LIBS)

pkglibexec_PROGRAMS += croft-volume
croft_volume_SOURCES = src/volume/main.c
croft_volume_LDADD = $(VOLUME_LIBS)

unit_DATA += units/croft-volume@.service units/croft-volume@.socket
man_MANS += man/croft-volume.8

check_PROGRAMS += tests/unit/test-volume
tests_unit_test_volume_LDADD = $(VOLUME_LIBS) $(TEST_LIBS)
