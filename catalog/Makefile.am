catalogdir = $(prefix)/lib/systemd/catalog
dist_catalog_DATA = catalog/croft.catalog
