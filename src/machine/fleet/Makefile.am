dist_businterface_DATA += dbus/org.croft.Machine1.Fleet.xml
