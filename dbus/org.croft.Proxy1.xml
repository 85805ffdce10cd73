<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<!-- SPDX-License-Identifier: LGPL-2.1-or-later -->
<node>
  <!--
    org.croft.Proxy1.Manager:
    @short_description: Proxies requests to hosted ports, and keeps secrets

    At /org/croft/Proxy1 on org.croft.Proxy1. Only root may call it. Hosted ports and secrets are
    changed through org.croft.Machine1.
  -->
  <interface name="org.croft.Proxy1.Manager">
    <!--
      Status:
      @options: None.
      @status: visits (x), the requests and WebSockets under way; kept (x), the idle connections to guests.

      Tells how busy it is.
    -->
    <method name="Status">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="status" type="a{sv}" direction="out"/>
    </method>
    <!--
      StoreSecret:
      @id: The id that croft-machined gave it.
      @options: upstream (s), an https URL; header (s), its name; prefix (s); value (s); copy (b), if another host has checked where the upstream leads. All but prefix and copy are required.

      Checks a secret and writes it to the disk. It fails with InvalidRequest, and never quotes the
      value.
    -->
    <method name="StoreSecret">
      <arg name="id" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      ReadSecret:
      @id: As for StoreSecret.
      @secret: prefix (s) and value (s).

      Gives a secret back, for the cluster that the host joins.
    -->
    <method name="ReadSecret">
      <arg name="id" type="s" direction="in"/>
      <arg name="secret" type="a{sv}" direction="out"/>
    </method>
    <!--
      KeepSecrets:
      @ids: Those that croft-machined has records of.

      Erases all other secrets.
    -->
    <method name="KeepSecrets">
      <arg name="ids" type="as" direction="in"/>
    </method>
  </interface>
</node>
