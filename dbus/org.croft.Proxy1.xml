<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<!-- SPDX-License-Identifier: LGPL-2.1-or-later -->
<node>
  <!--
    org.croft.Proxy1.Manager:
    @short_description: Carries visits to hosted ports

    At /org/croft/Proxy1 on org.croft.Proxy1. Only root may call it. Hosted ports are changed
    through org.croft.Machine1.
  -->
  <interface name="org.croft.Proxy1.Manager">
    <!--
      Status:
      @options: None.
      @status: visits (x), the requests and WebSockets under way; kept (x), the connections to guests that wait for another request.

      Tells how busy it is.
    -->
    <method name="Status">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="status" type="a{sv}" direction="out"/>
    </method>
  </interface>
</node>
