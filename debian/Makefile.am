EXTRA_DIST += debian/built-using debian/changelog debian/control debian/copyright \
	debian/croft-client.install debian/croft-doc.docs debian/croft.install \
	debian/croft.lintian-overrides debian/croft.maintscript debian/croft.postinst \
	debian/croft.postrm debian/croft.preinst debian/croft.prerm debian/rules debian/source/format
