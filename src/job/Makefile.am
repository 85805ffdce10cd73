# What croft-snapshotd shares with its jobs. None of it parses a disk or an archive.
noinst_LIBRARIES += libcroft-storage.a
libcroft_storage_a_SOURCES = \
	src/job/cpio.c src/job/cpio.h \
	src/job/item-stream.c src/job/item-stream.h \
	src/job/message.c src/job/message.h \
	src/job/qcow2.c src/job/qcow2.h \
	src/job/sparse.c src/job/sparse.h

noinst_LIBRARIES += libcroft-job.a
libcroft_job_a_SOURCES = \
	src/job/chain.c src/job/chain.h \
	src/job/device.c src/job/device.h \
	src/job/filesystem.c src/job/filesystem.h \
	src/job/folder.c src/job/folder.h \
	src/job/job.c src/job/job.h \
	src/job/journal.c src/job/journal.h \
	src/job/overlay.c src/job/overlay.h \
	src/job/root/accounts.c \
	src/job/root/adapt.c \
	src/job/root/blocks.c src/job/root/blocks.h \
	src/job/root/container.c \
	src/job/root/ext4.c \
	src/job/root/kernel.c \
	src/job/root/layer.c \
	src/job/root/load.c \
	src/job/root/root.c src/job/root/root.h \
	src/job/root/tree.c src/job/root/tree.h \
	src/job/root/volume.c src/job/root/volume.h \
	src/job/tar.c src/job/tar.h \
	src/job/tasks/export.c \
	src/job/tasks/import-image.c \
	src/job/tasks/import.c \
	src/job/tasks/kernel.c \
	src/job/tasks/read.c \
	src/job/tasks/snapshot.h \
	src/job/tasks/tasks.h
JOB_LIBS = libcroft-job.a libcroft-storage.a $(CHANNEL_LIBS) $(ARCHIVE_LIBS) $(EXT2FS_LIBS) \
	$(NETTLE_LIBS)

pkglibexec_PROGRAMS += croft-job
croft_job_SOURCES = src/job/main.c
croft_job_LDADD = $(JOB_LIBS)

unit_DATA += units/croft-job.socket units/croft-job@.service
man_MANS += man/croft-job.8

check_PROGRAMS += tests/unit/test-chain tests/unit/test-filesystem tests/unit/test-job-message \
	tests/unit/test-image-disks tests/unit/test-layers tests/bus/test-add-image \
	tests/bus/test-import-root
tests_unit_test_chain_LDADD = $(STORE_TEST_LIBS) $(JOB_LIBS)
tests_unit_test_filesystem_LDADD = $(STORE_TEST_LIBS) $(JOB_LIBS)
tests_unit_test_image_disks_LDADD = $(STORE_TEST_LIBS) $(JOB_LIBS)
tests_unit_test_layers_LDADD = $(STORE_TEST_LIBS) $(JOB_LIBS)
tests_bus_test_add_image_LDADD = $(STORE_TEST_LIBS)
tests_bus_test_import_root_LDADD = $(STORE_TEST_LIBS)
tests_unit_test_job_message_LDADD = libcroft-storage.a $(TEST_LIBS)
