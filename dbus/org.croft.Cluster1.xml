<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<!-- SPDX-License-Identifier: LGPL-2.1-or-later -->
<node>
  <!--
    org.croft.Cluster1.Manager:
    @short_description: Changes a host's place in a cluster

    At /org/croft/Cluster1 on org.croft.Cluster1. Only root may call it, and it is for croft-machined,
    which has steps of its own between these. Administrators use org.croft.Machine1.
  -->
  <interface name="org.croft.Cluster1.Manager">
    <!--
      Init:
      @options: name, address (s); etcdUrls (as); etcdAuthority, etcdIdentity (s), in PEM.

      Makes a cluster of this host. Without etcdUrls it starts etcd.
    -->
    <method name="Init">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      CreateToken:
      @options: expiresInSeconds (x); settings (a{ss}), those that a host must have to join.
      @token: token and expiresAt (s).

      Makes a token with which one host can join. Only its hash is kept.
    -->
    <method name="CreateToken">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="token" type="a{sv}" direction="out"/>
    </method>
    <!--
      Join:
      @options: token, name, address (s); settings (a{ss}).

      Makes this host a member. On a member of the token's cluster it does nothing.
    -->
    <method name="Join">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      Confirm:
      @options: None.

      Says that croft-machined has joined too. Only then may the host become a member of etcd.
    -->
    <method name="Confirm">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      Settle:
      @options: None.

      Waits up to 30 seconds until this host is a member of etcd, if there is room for it.
    -->
    <method name="Settle">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      CheckLeave:
      @options: None.

      Fails if etcd has no quorum, or would have none without this host.
    -->
    <method name="CheckLeave">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      Leave:
      @options: force (b), to finish even if the others cannot be told; silent (b), not to try.

      Makes this host alone at once, and tells the others. If that fails it goes on trying.
    -->
    <method name="Leave">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      Forget:
      @options: name (s); up (b), whether that host has its lease; force (b).

      Takes out a host that is down. If its loss has cost etcd the quorum, this host's member first
      starts again alone; that needs force unless there were only two.
    -->
    <method name="Forget">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      FinishForget:
      @options: name (s).

      Says that the host's things are removed, so that another may have its name.
    -->
    <method name="FinishForget">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      Diagnose:
      @options: None.
      @findings: As those of org.croft.Machine1.

      Checks the membership, the certificates and etcd.
    -->
    <method name="Diagnose">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="findings" type="aa{sv}" direction="out"/>
    </method>
  </interface>
</node>
