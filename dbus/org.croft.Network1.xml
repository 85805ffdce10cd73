<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<!-- SPDX-License-Identifier: LGPL-2.1-or-later -->
<node>
  <!--
    org.croft.Network1.Manager:
    @short_description: Connects machines, and enforces what each may reach

    At /org/croft/Network1 on org.croft.Network1. Only root may call it, and croft-machined does:
    owners change a sandbox's networks and egress there. Every method can be repeated.

    A machine's tap is named "cr" and the first 13 digits of its id. libvirt makes it, and it goes
    away with the machine's QEMU.
  -->
  <interface name="org.croft.Network1.Manager">
    <!--
      Adopt:
      @machine: Its id. The guest has not run yet.

      Moves the tap into Croft's network namespace, where it reaches nothing until Apply.
    -->
    <method name="Adopt">
      <arg name="machine" type="s" direction="in"/>
    </method>

    <!--
      Apply:
      @machine: Its id.
      @policy: sandbox (its id), name and mac (s); owner (x); place (x), its address index; isolated (b); networks (as), with "default" if it is in that one; egress (s): open, none or allow; allow (as): domains, domains that start with "*.", CIDRs, and "*" for all but the CIDRs that start with "!".

      Replaces the machine's whole policy, and returns when it is enforced. An earlier machine of
      the same sandbox, or with the same address index, is closed.
    -->
    <method name="Apply">
      <arg name="machine" type="s" direction="in"/>
      <arg name="policy" type="a{sv}" direction="in"/>
    </method>

    <!--
      Release:
      @machine: Its id, known or not.

      Closes the machine and forgets it.
    -->
    <method name="Release">
      <arg name="machine" type="s" direction="in"/>
    </method>

    <!--
      SetSleeper:
      @sandbox: Its id.
      @policy: As for Apply. Its egress does not matter.

      Adds or replaces a sleeper: a stopped sandbox that use would wake. Its name resolves for the
      peers that may reach it. Their new connections are dropped, so that they try again, and count
      as use. An earlier sleeper with the same address index is removed.
    -->
    <method name="SetSleeper">
      <arg name="sandbox" type="s" direction="in"/>
      <arg name="policy" type="a{sv}" direction="in"/>
    </method>

    <!--
      RemoveSleeper:
      @sandbox: Its id, known or not.

      Forgets a sleeper.
    -->
    <method name="RemoveSleeper">
      <arg name="sandbox" type="s" direction="in"/>
    </method>

    <!--
      ListSleepers:
      @sandboxes: Their ids.

      Tells which sleepers there are. They outlast a restart of the service.
    -->
    <method name="ListSleepers">
      <arg name="sandboxes" type="as" direction="out"/>
    </method>

    <!--
      GetPublicKey:
      @key: In base64.

      Tells this host's WireGuard key, which lasts until the next boot.
    -->
    <method name="GetPublicKey">
      <arg name="key" type="s" direction="out"/>
    </method>

    <!--
      SetHosts:
      @hosts: The name, IP address and public key of each.

      Replaces the other hosts of the cluster. WireGuard accepts no other key, and guests cannot
      reach these addresses. With none, the link is removed.
    -->
    <method name="SetHosts">
      <arg name="hosts" type="a(sss)" direction="in"/>
    </method>

    <!--
      ChangeRemotes:
      @policies: As for Apply, with host (s), and without mac and egress. Their owners have this host's numbers.
      @removed: Address indexes, known or not.

      Adds, replaces and removes remotes: the sandboxes on other hosts that this host's may reach.
      Each replaces any that has its address index.
    -->
    <method name="ChangeRemotes">
      <arg name="policies" type="aa{sv}" direction="in"/>
      <arg name="removed" type="au" direction="in"/>
    </method>

    <!--
      ListRemotes:
      @indexes: Their address indexes.

      Tells which remotes there are. They and the hosts outlast a restart of the service.
    -->
    <method name="ListRemotes">
      <arg name="indexes" type="au" direction="out"/>
    </method>

    <!--
      TakeUses:
      @sandboxes: Their ids.

      Tells which sandboxes their peers have used since the last call. A use that goes on is
      reported about once a second.
    -->
    <method name="TakeUses">
      <arg name="sandboxes" type="as" direction="out"/>
    </method>

    <!--
      Used:

      TakeUses has new ids to return.
    -->
    <signal name="Used"/>

    <!--
      OpenSocket:
      @machine: Its id. It has a policy.
      @port: A hosted port.
      @socket: An unconnected, non-blocking TCP socket in Croft's network namespace.
      @address: The machine's IPv4 address.

      Makes a socket for requests to a hosted port. It is bound to the machine's tap, and a locked
      filter lets it receive only from that port, so an unprivileged holder can reach nothing else.
    -->
    <method name="OpenSocket">
      <arg name="machine" type="s" direction="in"/>
      <arg name="port" type="q" direction="in"/>
      <arg name="socket" type="h" direction="out"/>
      <arg name="address" type="s" direction="out"/>
    </method>

    <!--
      GetRefusals:
      @sandbox: Its id.
      @refusals: Oldest first. Each has time (RFC 3339) and kind (dns, tcp, udp or other), target (a name or an address) and reason (egress, network, private, host, mail or limit), all s; count (x); and perhaps port (x). An unknown sandbox has none.

      Tells what the sandbox was refused recently.
    -->
    <method name="GetRefusals">
      <arg name="sandbox" type="s" direction="in"/>
      <arg name="refusals" type="aa{sv}" direction="out"/>
    </method>

    <!--
      Diagnose:
      @findings: As Diagnose of org.croft.Machine1.Manager gives them.

      Checks the host for subnets that clash, for rules that drop guests' traffic, and for room in
      its conntrack table.
    -->
    <method name="Diagnose">
      <arg name="findings" type="aa{sv}" direction="out"/>
    </method>
  </interface>
</node>
