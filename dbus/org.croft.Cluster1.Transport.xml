<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<!-- SPDX-License-Identifier: LGPL-2.1-or-later -->
<node>
  <!--
    org.croft.Cluster1.Transport:
    @short_description: Reaches etcd and the other hosts

    At /org/croft/Cluster1 on org.croft.Cluster1. Only root may call it, and croft-machined does,
    which has no network of its own. On a host that is in no cluster every method fails with
    WrongState.

    A socket from here ends when its connection does, and at the latest 10 seconds after the other
    host has stopped answering.
  -->
  <interface name="org.croft.Cluster1.Transport">
    <!--
      AskEtcd:
      @path: That of a call of etcd's JSON gateway, below /v3/.
      @request: Its JSON.
      @answer: The same.

      Asks a member of etcd that answers. Unavailable means that nothing was changed, and
      Interrupted that a change may still take effect.
    -->
    <method name="AskEtcd">
      <arg name="path" type="s" direction="in"/>
      <arg name="request" type="s" direction="in"/>
      <arg name="answer" type="s" direction="out"/>
    </method>
    <!--
      WatchEtcd:
      @request: The JSON of a watch.
      @answers: A socket with one answer to a line. It ends when the member loses its leader.

      Watches keys.
    -->
    <method name="WatchEtcd">
      <arg name="request" type="s" direction="in"/>
      <arg name="answers" type="h" direction="out"/>
    </method>
    <!--
      Connect:
      @host: A member's name.
      @calls: A socket whose other end that host's croft-machined has been given.

      Opens a connection for calls.
    -->
    <method name="Connect">
      <arg name="host" type="s" direction="in"/>
      <arg name="calls" type="h" direction="out"/>
    </method>
    <!--
      OfferStream:
      @host: The member that may claim it.
      @stream: A socket. It is closed unless it is claimed within 30 seconds.
      @token: What that host needs.

      Keeps a socket for another host.
    -->
    <method name="OfferStream">
      <arg name="host" type="s" direction="in"/>
      <arg name="stream" type="h" direction="in"/>
      <arg name="token" type="s" direction="out"/>
    </method>
    <!--
      ClaimStream:
      @host: The member that offered it.
      @token: What OfferStream returned there.
      @stream: A socket that stands for the one there.

      Takes what another host has offered.
    -->
    <method name="ClaimStream">
      <arg name="host" type="s" direction="in"/>
      <arg name="token" type="s" direction="in"/>
      <arg name="stream" type="h" direction="out"/>
    </method>
  </interface>
</node>
