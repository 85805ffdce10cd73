pkglibexec_PROGRAMS += croft-snapshotd
croft_snapshotd_SOURCES = \
	src/snapshot/bus.c src/snapshot/bus.h \
	src/snapshot/collector.c src/snapshot/collector.h \
	src/snapshot/disk.c src/snapshot/disk.h \
	src/snapshot/image-import.c src/snapshot/image-import.h \
	src/snapshot/image-layers.c src/snapshot/image-layers.h \
	src/snapshot/image.c src/snapshot/image.h \
	src/snapshot/initrd.c src/snapshot/initrd.h \
	src/snapshot/item.c src/snapshot/item.h \
	src/snapshot/kernel.c src/snapshot/kernel.h \
	src/snapshot/main.c \
	src/snapshot/memory.c src/snapshot/memory.h \
	src/snapshot/merge.c src/snapshot/merge.h \
	src/snapshot/merger.c src/snapshot/merger.h \
	src/snapshot/read-disk.c src/snapshot/read-disk.h \
	src/snapshot/replica.c src/snapshot/replica.h \
	src/snapshot/signature.c src/snapshot/signature.h \
	src/snapshot/store.c src/snapshot/store.h \
	src/snapshot/task.c src/snapshot/task.h \
	src/snapshot/transfer.c src/snapshot/transfer.h
croft_snapshotd_LDADD = libcroft-storage.a $(SERVICE_LIBS) $(NETTLE_LIBS)

unit_DATA += units/croft-snapshotd.service
man_MANS += man/croft-snapshotd.8

check_LIBRARIES += libcroft-test-store.a
libcroft_test_store_a_SOURCES = \
	tests/support/disks.c tests/support/disks.h \
	tests/support/snapshotd.c tests/support/snapshotd.h
STORE_TEST_LIBS = libcroft-test-store.a libcroft-test.a $(SERVICE_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/bus/test-snapshotd tests/bus/test-archives tests/bus/test-read-disk \
	tests/bus/test-disk-layers tests/bus/test-replicas
tests_bus_test_replicas_LDADD = $(STORE_TEST_LIBS)
tests_bus_test_disk_layers_LDADD = $(STORE_TEST_LIBS)
tests_bus_test_snapshotd_LDADD = $(STORE_TEST_LIBS)
tests_bus_test_archives_LDADD = $(STORE_TEST_LIBS)
tests_bus_test_read_disk_LDADD = libcroft-channel.a $(STORE_TEST_LIBS)
