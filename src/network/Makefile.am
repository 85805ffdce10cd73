noinst_LIBRARIES += libcroft-network.a
libcroft_network_a_SOURCES = \
	src/network/blockers.c src/network/blockers.h \
	src/network/bus.c src/network/bus.h \
	src/network/connection-limit.c src/network/connection-limit.h \
	src/network/conntrack.c src/network/conntrack.h \
	src/network/doctor.c src/network/doctor.h \
	src/network/elements.c src/network/elements.h \
	src/network/enforcer.c src/network/enforcer.h \
	src/network/filter-query.c src/network/filter-query.h \
	src/network/filter.c src/network/filter.h \
	src/network/firewalls.c src/network/firewalls.h \
	src/network/forwarding.c src/network/forwarding.h \
	src/network/guest.c src/network/guest.h \
	src/network/host-routes.c src/network/host-routes.h \
	src/network/iptables.c src/network/iptables.h \
	src/network/links.c src/network/links.h \
	src/network/lookup-server.c src/network/lookup-server.h \
	src/network/lookup.h \
	src/network/namespace.c src/network/namespace.h \
	src/network/netlink.c src/network/netlink.h \
	src/network/nft.c src/network/nft.h \
	src/network/numbers.c src/network/numbers.h \
	src/network/packet-log.c src/network/packet-log.h \
	src/network/policy.c src/network/policy.h \
	src/network/port-socket.c src/network/port-socket.h \
	src/network/program.c src/network/program.h \
	src/network/reconciler.c src/network/reconciler.h \
	src/network/refusals.c src/network/refusals.h \
	src/network/remotes.c src/network/remotes.h \
	src/network/ruleset.c src/network/ruleset.h \
	src/network/sweep.c src/network/sweep.h \
	src/network/wireguard.c src/network/wireguard.h
NETWORK_LIBS = libcroft-network.a $(SERVICE_LIBS) $(NFTNL_LIBS) $(MNL_LIBS)

# Each file of rules becomes an array of its lines, without the comments.
network_templates = src/network/host.nft src/network/namespace.nft
src/network/templates.h: $(network_templates)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && for file in $^; do \
		echo "static const char *const $$(basename $$file .nft)_template[] = {" && \
		$(SED) -e '/^ *#/d' -e 's/"/\\"/g' -e 's/.*/"&",/' $$file && echo 'NULL};' || exit; \
	done >$@
BUILT_SOURCES += src/network/templates.h
EXTRA_DIST += $(network_templates)

noinst_LIBRARIES += libcroft-resolver.a
libcroft_resolver_a_SOURCES = \
	src/network/resolver/dns.c src/network/resolver/dns.h \
	src/network/resolver/nameservers.c src/network/resolver/nameservers.h \
	src/network/resolver/resolve.c src/network/resolver/resolve.h \
	src/network/resolver/server.c src/network/resolver/server.h \
	src/network/resolver/transport.c src/network/resolver/transport.h

pkglibexec_PROGRAMS += croft-networkd croft-resolver
croft_networkd_SOURCES = src/network/main.c
croft_networkd_LDADD = $(NETWORK_LIBS)
croft_resolver_SOURCES = src/network/resolver/main.c
croft_resolver_LDADD = libcroft-resolver.a $(COMMON_LIBS) $(LDNS_LIBS) $(SYSTEMD_LIBS)

filterdir = $(pkgdatadir)/filter
dist_filter_DATA = src/network/filter/ask.lua src/network/filter/haproxy.cfg

unit_DATA += units/croft-filter.service units/croft-filter.socket \
	units/croft-namespace.service units/croft-networkd.service \
	units/croft-resolver.service units/croft-resolver.socket units/croft-wireguard.service
man_MANS += man/croft-networkd.8 man/croft-resolver.8

check_PROGRAMS += tests/unit/test-network tests/unit/test-network-reports tests/unit/test-policy \
	tests/unit/test-resolver tests/unit/test-nameservers tests/unit/test-network-host \
	tests/unit/test-host-routes
tests_unit_test_host_routes_LDADD = $(NETWORK_LIBS) $(TEST_LIBS)
tests_unit_test_network_LDADD = $(STORE_TEST_LIBS)
tests_unit_test_network_host_LDADD = $(NETWORK_LIBS) $(STORE_TEST_LIBS)
tests_unit_test_network_reports_LDADD = $(NETWORK_LIBS) $(STORE_TEST_LIBS)
tests_unit_test_policy_LDADD = $(NETWORK_LIBS) $(STORE_TEST_LIBS)
tests_unit_test_nameservers_LDADD = libcroft-resolver.a $(TEST_LIBS) $(LDNS_LIBS)
tests_unit_test_resolver_LDADD = libcroft-resolver.a $(TEST_LIBS) $(LDNS_LIBS)
