# The description of the API, and what tools/apigen makes of it.
api_description = api/access.yaml api/code.yaml api/commands.yaml api/dbus.yaml api/files.yaml \
	api/fleet.yaml api/host.yaml api/images.yaml api/limits.yaml api/network.yaml api/openapi.yaml \
	api/sandboxes.yaml api/snapshots.yaml api/steps.yaml api/volume-files.yaml api/volumes.yaml
api_generator = tools/apigen/__main__.py tools/apigen/c_tables.py tools/apigen/dbus_xml.py \
	tools/apigen/description.py tools/apigen/openapi.py tools/apigen/prose.py \
	tools/apigen/reference.py
api_code = api/methods.c api/methods.h api/names.h api/rights.c api/routes.c api/routes.h
api_interfaces = dbus/org.croft.Machine1.xml dbus/org.croft.Machine1.Fleet.xml
api_documents = api/openapi.json man/croft-api.7.rst $(api_interfaces)

apigen = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(PYTHON) -B $(top_srcdir)/tools/apigen $(@F) >$@.tmp && \
	mv $@.tmp $@

$(api_code) $(api_documents): $(api_description) $(api_generator)
	$(apigen)
# Nearly all C includes it, so a change to an operation leaves it alone.
api/limits.h: api/limits.yaml api/openapi.yaml $(api_generator)
	$(apigen)

BUILT_SOURCES += api/limits.h $(api_code)
CLEANFILES += $(api_documents)
EXTRA_DIST += $(api_description) $(api_generator) tests/manual/test-apigen.py
TESTS += tests/manual/test-apigen.py
