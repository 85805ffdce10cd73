dist_businterface_DATA += dbus/org.croft.Network1.xml dbus/org.croft.Snapshot1.xml
nodist_businterface_DATA = $(api_interfaces)
bus_interfaces = $(nodist_businterface_DATA) $(dist_businterface_DATA)
dist_buspolicy_DATA += dbus/org.croft.Machine1.conf dbus/org.croft.Network1.conf \
	dbus/org.croft.Snapshot1.conf
dist_busservice_DATA += dbus/org.croft.Machine1.service dbus/org.croft.Network1.service \
	dbus/org.croft.Snapshot1.service

codegen = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(GDBUS_CODEGEN) --interface-prefix org.croft. \
	--c-namespace Croft

dbus/interfaces.h: $(bus_interfaces)
	$(codegen) --interface-info-header --output $@ $^
dbus/interfaces.c: $(bus_interfaces)
	$(codegen) --interface-info-body --output $@ $^

BUILT_SOURCES += dbus/interfaces.h dbus/interfaces.c

nodist_man_MANS = $(patsubst dbus/%.xml,man/%.5,$(bus_interfaces)) man/croft-api.7
CLEANFILES += $(nodist_man_MANS) $(nodist_man_MANS:=.rst)
EXTRA_DIST += tools/interface-to-rst.py

man/%.5.rst: dbus/%.xml tools/interface-to-rst.py
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(PYTHON) $(top_srcdir)/tools/interface-to-rst.py $< $@
