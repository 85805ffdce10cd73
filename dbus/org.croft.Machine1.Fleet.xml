<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<!-- SPDX-License-Identifier: LGPL-2.1-or-later -->
<node>
  <!--
    org.croft.Machine1.Fleet:
    @short_description: Limits, usage, events and retries

    At /org/croft/Machine1 on org.croft.Machine1, beside the Manager, whose rules for callers and
    options hold here too. A caller that is tied to one sandbox sees the usage and the events of
    that one alone.

    Create, CreateSandbox, Fork and Snapshot take the option idempotencyKey (s): 1 to 255 printable
    ASCII characters. For 24 hours a call with the same key and arguments makes nothing and gives
    the first one's result, in which each dictionary then has replayed (b). Other arguments fail
    with IdempotencyConflict. A call that failed does not use its key up.

    The message of a RateLimited that knows how long to wait ends with " [Retry-After: SECONDS]".
  -->
  <interface name="org.croft.Machine1.Fleet">
    <!--
      CreateSandbox:
      @name: As for Create.
      @options: As for Create.
      @sandbox: As Describe gives it.

      Create, with a description for its answer. So a replay can be told apart, and is the same
      after the sandbox has been deleted.
    -->
    <method name="CreateSandbox">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="sandbox" type="a{sv}" direction="out"/>
    </method>
    <!--
      Replay:
      @sandbox: The name or the id that it had.
      @method: Fork or Snapshot.
      @options: Those of that call, with its idempotencyKey.
      @result: What that call gives for a replay.

      Gives the result of a call to a sandbox that has since been deleted, or fails with NotFound.
    -->
    <method name="Replay">
      <arg name="sandbox" type="s" direction="in"/>
      <arg name="method" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="result" type="v" direction="out"/>
    </method>
    <!--
      BeginExec:
      @sandbox: A name or an id, also of a deleted sandbox if the key was used on it.
      @request: Whatever tells this command from another. Only a hash of it is kept.
      @options: idempotencyKey (s, required); claim (s, required): 32 random hexadecimal digits, new for each attempt.
      @answer: state (s): run, rejoin, pending or done. With the first two, sandbox (s), its id, and errand (s), the first claim. With done, result (a{sv}), as FinishExec was given it.

      Claims the one run of a command. After run, the caller starts it with Exec and then calls
      FinishExec. After pending, another claim is running it: ask again. If that one's holder has
      left the bus the answer is rejoin: the caller does not start the command, but gets its outcome
      from the guest and calls FinishExec. The same claim may be made twice.
    -->
    <method name="BeginExec">
      <arg name="sandbox" type="s" direction="in"/>
      <arg name="request" type="a{sv}" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="answer" type="a{sv}" direction="out"/>
    </method>
    <!--
      FinishExec:
      @claim: As given to BeginExec, on the same connection to the bus.
      @result: Any fields, in up to 24 MiB. An empty one gives the claim up; after run it says that the command never started, and frees the key.
      @options: None.

      Keeps a command's result. An owner who has 1 GiB of results kept loses stdout and stderr of
      further ones, which get truncated (b), and so does a result whose sandbox is deleted. It needs no
      caller, and does nothing the second time.
    -->
    <method name="FinishExec">
      <arg name="claim" type="s" direction="in"/>
      <arg name="result" type="a{sv}" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      GetLimits:
      @options: None.
      @limits: running, startsPerMinute, memory, storage, snapshots and budget (a{sv}). Each has used, and limit and free if it is limited (x; d for budget). budget also has currency and resetsAt (s).

      Tells what the caller's owner may have, and what is free.
    -->
    <method name="GetLimits">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="limits" type="a{sv}" direction="out"/>
    </method>
    <!--
      GetUsage:
      @options: from and to (s): RFC 3339 times or dates, the start of this month and now unless given; by (s): sandbox, the default, label or owner; label (s), the one to group by; labels (a{ss}), which must all match; sandbox (s); allOwners (b), for root, and the default for root by owner; limit (1000 unless given, and at most); cursor (s).
      @usage: from, to, by, currency (s); usage (aa{sv}), in the order of key; total (a{sv}), over all pages; next (s), a cursor, if there is more. A row has key and name (s), and seconds, cpuSeconds, memoryGibSeconds and cost (d).

      Sums up the time for which sandboxes were running or suspended, deleted ones too. By label,
      the key is the label's value, and is empty for those that lack it.
    -->
    <method name="GetUsage">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="usage" type="a{sv}" direction="out"/>
    </method>
    <!--
      ListEvents:
      @options: after, an event's id; sandbox (s), a name or an id, also of a deleted one; limit (0 to 1000, 1000 unless given); newest (b): the last that match, not the first; allOwners (b), for root.
      @page: events (aa{sv}), oldest first; last (x), the after for the next call; next (s), the same as text, if there is more already. An event has id (x), time, type and owner (s), and where they apply sandbox, snapshot, name, state, previous, reason (s), used and limit (d).

      Tells what happened in the last 30 days. The types are sandbox.created, sandbox.deleted and
      sandbox.STATE for each state; snapshot.created and snapshot.deleted; budget.warning and
      budget.exhausted; and events.expired, which stands for events after "after" that are no longer
      kept. Ids only grow, and have gaps.
    -->
    <method name="ListEvents">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="page" type="a{sv}" direction="out"/>
    </method>
    <!--
      EventsAdded:

      Somebody has new events. Subscribe first, then call ListEvents after each of these.
    -->
    <signal name="EventsAdded"/>
    <!--
      GetSandboxMetrics:
      @sandbox: A name or an id.
      @options: None.
      @metrics: time, state (s); cpus, memory, memoryUsed, disk, diskUsed (x); cpuSeconds (d), since its virtual machine started.

      Measures a sandbox from the host, without waking it.
    -->
    <method name="GetSandboxMetrics">
      <arg name="sandbox" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="metrics" type="a{sv}" direction="out"/>
    </method>
    <!--
      GetHostMetrics:
      @options: None.
      @text: In Prometheus's text format, version 0.0.4.

      Measures the host, for root.
    -->
    <method name="GetHostMetrics">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="text" type="s" direction="out"/>
    </method>
    <!--
      GetHealth:
      @options: None.
      @health: ok (b); checks (a{sv}): open, records, memory and disk (b).

      Tells whether the host has what a new sandbox needs. It needs no caller.
    -->
    <method name="GetHealth">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="health" type="a{sv}" direction="out"/>
    </method>
    <!--
      AddOwner:
      @name: A Unix user's name, or a DNS label for an owner who has only keys.
      @options: As for SetQuota.
      @owner: As in ListOwners.

      Adds an owner. For the administrator.
    -->
    <method name="AddOwner">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="owner" type="a{sv}" direction="out"/>
    </method>
    <!--
      ListOwners:
      @options: None.
      @owners: Oldest first. Each has name (s), sandboxes (x) and limits (a{sv}), as GetLimits gives them. A Unix user has uid (x).

      Lists the owners. For the administrator.
    -->
    <method name="ListOwners">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="owners" type="aa{sv}" direction="out"/>
    </method>
    <!--
      SetQuota:
      @name: An owner's name.
      @options: running, startsPerMinute, memory, storage, snapshots and budget. Each is a number, or a string: a number, a size, "off" or "default". 0 allows nothing. One that is left out stays as it was.
      @owner: As in ListOwners.

      Changes an owner's limits. Only a budget that is spent stops what is running. One above 0 is
      refused unless the host has prices. For the administrator.
    -->
    <method name="SetQuota">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="owner" type="a{sv}" direction="out"/>
    </method>
  </interface>
</node>
