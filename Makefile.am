ACLOCAL_AMFLAGS = -I m4
SUBDIRS = . po

AM_CPPFLAGS = -include config.h -I$(top_srcdir)/src -I$(top_builddir)/src -I$(top_builddir) \
	-DLOCALEDIR='"$(localedir)"' -DBINDIR='"$(bindir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"' \
	-DPKGDATADIR='"$(pkgdatadir)"' -DG_LOG_USE_STRUCTURED \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74 \
	$(GLIB_CFLAGS) $(SOUP_CFLAGS) $(SYSTEMD_CFLAGS) $(SQLITE_CFLAGS) \
	$(LIBVIRT_CFLAGS) $(XML_CFLAGS) $(ARCHIVE_CFLAGS) $(EXT2FS_CFLAGS) $(SMARTCOLS_CFLAGS) \
	$(NETTLE_CFLAGS) $(MNL_CFLAGS) $(NFTNL_CFLAGS) $(LDNS_CFLAGS) $(CHECK_CFLAGS)
AM_CFLAGS = $(WARN_CFLAGS) $(SANITIZE_FLAGS) -fstack-protector-strong
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,relro,-z,now

unitdir = $(prefix)/lib/systemd/system
sysusersdir = $(prefix)/lib/sysusers.d
tmpfilesdir = $(prefix)/lib/tmpfiles.d
busservicedir = $(datadir)/dbus-1/system-services
buspolicydir = $(datadir)/dbus-1/system.d
businterfacedir = $(datadir)/dbus-1/interfaces

# Each folder's fragment adds to these.
bin_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS =
check_LIBRARIES =
TESTS =
BUILT_SOURCES =
CLEANFILES = $(BUILT_SOURCES)
EXTRA_DIST = CHANGELOG.md README.md docs
INSTALL_DATA_HOOKS =
dist_businterface_DATA =
dist_buspolicy_DATA =
dist_busservice_DATA =
# Made from NAME.in beside it.
unit_DATA =
# Made from NAME.rst beside it.
man_MANS =

substitute = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) -e 's|@bindir[@]|$(bindir)|g' \
	-e 's|@pkglibexecdir[@]|$(pkglibexecdir)|g' -e 's|@pkgdatadir[@]|$(pkgdatadir)|g' $< >$@

include api/Makefile.am
include dbus/Makefile.am
include man/Makefile.am
include catalog/Makefile.am
include polkit/Makefile.am
include units/Makefile.am
include images/Makefile.am
include src/common/Makefile.am
include src/channel/Makefile.am
include src/agent/Makefile.am
include src/link/Makefile.am
include src/snapshot/Makefile.am
include src/volume/Makefile.am
include src/job/Makefile.am
include src/network/Makefile.am
include src/cluster/Makefile.am
include src/cluster/member.am
include src/machine/Makefile.am
include src/machine/core.am
include src/machine/accounts.am
include src/machine/network.am
include src/machine/storage.am
include src/machine/moves.am
include src/machine/lists.am
include src/machine/member.am
include src/proxy/Makefile.am
include src/proxy/secrets/Makefile.am
include src/edge/Makefile.am
include src/client/Makefile.am
include src/gateway/Makefile.am
include src/gateway/e2b/Makefile.am
include src/gateway/code/Makefile.am
include src/interpreter/Makefile.am
include src/croft/Makefile.am
include src/croft/agents/Makefile.am
include src/mcp/Makefile.am
include console/Makefile.am
include sdk/Makefile.am
include src/croftctl/Makefile.am
include completion/Makefile.am
include tests/Makefile.am
include tests/cluster.am
include tests/manual/Makefile.am
include tools/Makefile.am
include bench/Makefile.am
include debian/Makefile.am

install-data-hook: $(INSTALL_DATA_HOOKS)
