man/%: man/%.rst
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(RST2MAN) --halt=warning $< $@

EXTRA_DIST += $(man_MANS:=.rst)
CLEANFILES += $(man_MANS)
