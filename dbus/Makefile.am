dist_businterface_DATA += dbus/org.croft.Machine1.xml dbus/org.croft.Machine1.Fleet.xml \
	dbus/org.croft.Network1.xml dbus/org.croft.Snapshot1.xml
dist_buspolicy_DATA += dbus/org.croft.Machine1.conf dbus/org.croft.Network1.conf \
	dbus/org.croft.Snapshot1.conf
dist_busservice_DATA += dbus/org.croft.Machine1.service dbus/org.croft.Network1.service \
	dbus/org.croft.Snapshot1.service

codegen = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(GDBUS_CODEGEN) --interface-prefix org.croft. \
	--c-namespace Croft

dbus/interfaces.h: $(dist_businterface_DATA)
	$(codegen) --interface-info-header --output $@ $^
dbus/interfaces.c: $(dist_businterface_DATA)
	$(codegen) --interface-info-body --output $@ $^

BUILT_SOURCES += dbus/interfaces.h dbus/interfaces.c

nodist_man_MANS = $(patsubst dbus/%.xml,man/%.5,$(dist_businterface_DATA))
CLEANFILES += $(nodist_man_MANS) $(nodist_man_MANS:=.rst)
EXTRA_DIST += tools/interface-to-rst.py

man/%.5.rst: dbus/%.xml tools/interface-to-rst.py
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(PYTHON) $(top_srcdir)/tools/interface-to-rst.py $< $@
