agent_sources = \
	src/agent/agent.c src/agent/agent.h \
	src/agent/base/failure.c src/agent/base/failure.h \
	src/agent/base/io.c src/agent/base/io.h \
	src/agent/base/loop.c src/agent/base/loop.h \
	src/agent/base/paths.c src/agent/base/paths.h \
	src/agent/base/priority.c src/agent/base/priority.h \
	src/agent/commands/command.c src/agent/commands/command.h \
	src/agent/commands/exec.c src/agent/commands/exec.h \
	src/agent/commands/idempotent.c src/agent/commands/idempotent.h \
	src/agent/commands/job.c src/agent/commands/job.h \
	src/agent/commands/transcript.c src/agent/commands/transcript.h \
	src/agent/files/download.c src/agent/files/download.h \
	src/agent/files/entry.c src/agent/files/entry.h \
	src/agent/files/file.c src/agent/files/file.h \
	src/agent/files/folder.c src/agent/files/folder.h \
	src/agent/files/metadata.c src/agent/files/metadata.h \
	src/agent/files/polled-watcher.c src/agent/files/polled-watcher.h \
	src/agent/files/tar.h \
	src/agent/files/tar-pack.c \
	src/agent/files/tar-reader.c \
	src/agent/files/tar-unpack.c \
	src/agent/files/temp-file.c src/agent/files/temp-file.h \
	src/agent/files/version.c src/agent/files/version.h \
	src/agent/files/watcher.c src/agent/files/watcher.h \
	src/agent/net/address.h \
	src/agent/net/bundle.c src/agent/net/bundle.h \
	src/agent/net/connection.c src/agent/net/connection.h \
	src/agent/net/dial.c src/agent/net/dial.h \
	src/agent/net/hosted.c src/agent/net/hosted.h \
	src/agent/net/interpreter.c src/agent/net/interpreter.h \
	src/agent/net/launcher.c src/agent/net/launcher.h \
	src/agent/net/listener.c src/agent/net/listener.h \
	src/agent/net/netlink.c src/agent/net/netlink.h \
	src/agent/net/network.c src/agent/net/network.h \
	src/agent/net/ssh.c src/agent/net/ssh.h \
	src/agent/net/ssh-shell.c src/agent/net/ssh-shell.h \
	src/agent/net/sshd.c src/agent/net/sshd.h \
	src/agent/net/tools.c src/agent/net/tools.h \
	src/agent/operations.c src/agent/operations.h \
	src/agent/process/account.c src/agent/process/account.h \
	src/agent/process/cgroup.c src/agent/process/cgroup.h \
	src/agent/process/environment.c src/agent/process/environment.h \
	src/agent/process/login.c src/agent/process/login.h \
	src/agent/process/spawn.c src/agent/process/spawn.h \
	src/agent/process/worker.c src/agent/process/worker.h \
	src/agent/system/cache.c src/agent/system/cache.h \
	src/agent/system/disk.c src/agent/system/disk.h \
	src/agent/system/freezer.c src/agent/system/freezer.h \
	src/agent/system/hosts.c src/agent/system/hosts.h \
	src/agent/system/identity.c src/agent/system/identity.h \
	src/agent/system/pressure.c src/agent/system/pressure.h \
	src/agent/system/systemd.c src/agent/system/systemd.h \
	src/agent/system/trust.c src/agent/system/trust.h \
	src/agent/system/warm.c src/agent/system/warm.h \
	src/agent/transport/port.c src/agent/transport/port.h \
	src/agent/transport/request.c src/agent/transport/request.h \
	src/agent/transport/stream.c src/agent/transport/stream.h \
	src/agent/volumes/mount.c src/agent/volumes/mount.h \
	src/agent/volumes/open-files.c src/agent/volumes/open-files.h \
	src/agent/volumes/relay.c src/agent/volumes/relay.h \
	src/agent/volumes/volumes.c src/agent/volumes/volumes.h

# Static, because it runs from the initrd and in any image; so it cannot carry a sanitizer.
pkglibexec_PROGRAMS += croft-agent
croft_agent_SOURCES = $(agent_sources) $(channel_plain_sources) \
	src/agent/boot/init.c src/agent/boot/init.h src/agent/main.c \
	src/agent/boot/standalone.c src/agent/boot/standalone.h
croft_agent_CFLAGS = $(WARN_CFLAGS) -fstack-protector-strong -ffunction-sections -fdata-sections
croft_agent_LDFLAGS = -static -Wl,--gc-sections
man_MANS += man/croft-agent.8

# What a guest fetches when it first runs croft, and for ssh if its image lacks the programs.
guestbundledir = $(pkglibexecdir)
guestbundle_DATA = croft-for-guests.tar tools-for-guests.tar
bundle_programs = STRIP='$(STRIP)' $(srcdir)/src/agent/bundle-programs
croft-for-guests.tar: croft$(EXEEXT) src/agent/bundle-programs
	$(AM_V_GEN)$(bundle_programs) $@ ./croft$(EXEEXT)
tools-for-guests.tar: croft-tools-preload.so$(EXEEXT) src/agent/bundle-programs src/agent/find-tools
	$(AM_V_GEN)$(bundle_programs) $@ ./croft-tools-preload.so$(EXEEXT) \
		$$($(srcdir)/src/agent/find-tools)
CLEANFILES += $(guestbundle_DATA)
EXTRA_DIST += src/agent/bundle-programs src/agent/find-tools

noinst_PROGRAMS += croft-tools-preload.so
croft_tools_preload_so_SOURCES = src/agent/preload/accounts.c src/agent/preload/accounts.h
croft_tools_preload_so_CFLAGS = $(WARN_CFLAGS) -fPIC
croft_tools_preload_so_LDFLAGS = -shared -Wl,-z,relro,-z,now

# The same code with the sanitizers.
check_LIBRARIES += libcroft-agent-test.a
libcroft_agent_test_a_SOURCES = $(agent_sources) tests/support/agent.c tests/support/agent.h
AGENT_TEST_LIBS = libcroft-agent-test.a $(LINK_TEST_LIBS)

check_PROGRAMS += tests/unit/test-agent-commands tests/unit/test-agent-files \
	tests/unit/test-agent-tar tests/unit/test-agent-text tests/unit/test-agent-tunnels
tests_unit_test_agent_commands_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_agent_files_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_agent_tar_LDADD = $(AGENT_TEST_LIBS) $(ARCHIVE_LIBS)
tests_unit_test_agent_text_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_agent_tunnels_LDADD = $(AGENT_TEST_LIBS)

check_PROGRAMS += tests/unit/test-agent-version
tests_unit_test_agent_version_LDADD = $(AGENT_TEST_LIBS)
