<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<!-- SPDX-License-Identifier: LGPL-2.1-or-later -->
<node>
  <!--
    org.croft.Machine1.Peers:
    @short_description: Takes calls from the other hosts of a cluster

    At /org/croft/Machine1 on org.croft.Machine1, for croft-clusterd alone.
  -->
  <interface name="org.croft.Machine1.Peers">
    <!--
      AcceptPeer:
      @host: The member whose certificate croft-clusterd has checked.
      @calls: A socket on which that host's croft-machined sends D-Bus messages, with no handshake.

      Answers that host's calls until the socket ends.
    -->
    <method name="AcceptPeer">
      <arg name="host" type="s" direction="in"/>
      <arg name="calls" type="h" direction="in"/>
    </method>
  </interface>
</node>
