<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<!-- SPDX-License-Identifier: LGPL-2.1-or-later -->
<node>
  <!--
    org.croft.Machine1.Manager:
    @short_description: Makes and finds sandboxes

    At /org/croft/Machine1 on org.croft.Machine1. The caller's Unix user is the owner. What belongs
    to another owner is not found, except by root, who reaches any sandbox by its id.

    Every method ends with options, whose names are those of the REST fields. An unknown one is an
    error. A number may have any numeric type; a size may be a string such as "2G", and a duration
    a string such as "5m". Errors are named like org.croft.Error.NameTaken.

    A call with more than 327,680 values, in which a map's entry counts as 18, is refused unread. An
    option may have 4,096 entries.

    Only root and a gateway may say whom they speak for. The user croft-gateway may give the option
    caller ((uu): a user id and a process id), croft-gateway-edge callerKey (s: a key), and
    croft-gateway-guest callerTicket (s: what a sandbox's link sent). A gateway adds
    callerAudience (s) for a call from /mcp. Anyone may add requestId (s), which goes to the journal,
    and callerReach (s): own limits the call to what the caller's MCP clients made.
  -->
  <interface name="org.croft.Machine1.Manager">
    <!--
      Create:
      @name: A DNS label, or "" to have one made up.
      @options: size (s); cpus, memory, disk (numbers, over the size); one of image (s), fromSnapshot (s) and fromLabels (a{ss}); isolated, noEnv (b); access (s): self or owner; secrets (as); networks and egress, as for SetNetworks and SetEgress; env, labels (a{ss}); idleStopMinutes, ttlSeconds, deleteAfterSeconds (0 is never); leaseSeconds; wait (b); idempotencyKey (s), as in org.croft.Machine1.Fleet.
      @sandbox: The new sandbox.

      Returns when the sandbox is running or, without wait, after 20 seconds while it is still
      starting. A sandbox that cannot be started is removed. One with a lease is deleted once it has
      gone that long without use or an open stream.
    -->
    <method name="Create">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="sandbox" type="o" direction="out"/>
    </method>
    <!--
      AbandonRequest:
      @id: The requestId of calls that this connection has under way.
      @options: None.

      Treats those calls as if their caller had left the bus: the queued ones fail with Interrupted,
      and a Run is killed. A change that has begun is finished.
    -->
    <method name="AbandonRequest">
      <arg name="id" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      GetSandbox:
      @name: A name or an id.
      @options: None.
      @sandbox: Its object, /org/croft/Machine1/sandbox/ID.

      Finds a sandbox.
    -->
    <method name="GetSandbox">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="sandbox" type="o" direction="out"/>
    </method>
    <!--
      ListSandboxes:
      @options: labels (a{ss}), which must all match; state (s or as); evictedAsRunning (b), with which state takes one whose reason is memory to be running; allOwners (b), for root; limit (at most 10000), with which each has a cursor (s); cursor, to go on after that one; newestFirst (b).
      @sandboxes: As Describe gives them, without diskUsed, secrets and lineage, oldest first.

      Lists the caller's sandboxes.
    -->
    <method name="ListSandboxes">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="sandboxes" type="aa{sv}" direction="out"/>
    </method>
    <!--
      GetHistory:
      @name: A name or an id, also of a deleted sandbox.
      @options: limit (1000 unless given, at most 2000); before, an entry's id.
      @entries: The newest that match, oldest first. Each has id (x), time (s) and action (s), and may have command (as), truncated (b), user, cwd and detail (s), and for who acted key, guest (a sandbox's id) and requestId (s).

      Tells what was done with a sandbox in the last 90 days. Only a caller who may run commands there
      gets command, in which what looks like a password is three asterisks.
    -->
    <method name="GetHistory">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="entries" type="aa{sv}" direction="out"/>
    </method>
    <!--
      ListImages:
      @options: None.
      @images: Each has name, id, createdAt (s), size and diskUsed (x).

      Lists the images that sandboxes can be made from.
    -->
    <method name="ListImages">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="images" type="aa{sv}" direction="out"/>
    </method>
    <!--
      ListSnapshots:
      @options: labels, limit, cursor and newestFirst, as for ListSandboxes.
      @snapshots: Oldest first. Each has id, name, image, size, egress, createdAt (s), madeBy (s: owner, guest, or key for one that is tied to its sandbox and for a limited MCP client), hasMemory, isolated, shared (b), cpus, memory, disk, diskUsed (x), labels (a{ss}), and may have sandbox (s), the id of its source.

      Lists the caller's snapshots. Labels match only those made by the owner, unless the caller is
      itself confined to one sandbox.
    -->
    <method name="ListSnapshots">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="snapshots" type="aa{sv}" direction="out"/>
    </method>
    <!--
      DescribeSnapshot:
      @name: A name or an id.
      @options: None.
      @snapshot: As in ListSnapshots.

      Describes one snapshot.
    -->
    <method name="DescribeSnapshot">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="snapshot" type="a{sv}" direction="out"/>
    </method>
    <!--
      DeleteSnapshot:
      @name: A name or an id.
      @options: None.

      Deletes a snapshot. What was made from it is unharmed.
    -->
    <method name="DeleteSnapshot">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      ExportSnapshot:
      @name: A name or an id.
      @archive: A pipe, socket or file to write to.
      @options: None.

      Writes a snapshot as one self-contained archive, and returns when all is written.
    -->
    <method name="ExportSnapshot">
      <arg name="name" type="s" direction="in"/>
      <arg name="archive" type="h" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      ImportSnapshot:
      @archive: A pipe, socket or file to read from.
      @options: name (s), in place of the archive's.
      @snapshot: As in ListSnapshots, with memoryDropped (b) if the archive's memory was left out.

      Makes a snapshot from an archive. Memory is kept only if this host exported it or the caller is
      root.
    -->
    <method name="ImportSnapshot">
      <arg name="archive" type="h" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="snapshot" type="a{sv}" direction="out"/>
    </method>
    <!--
      ShareSnapshot:
      @name: A name or an id.
      @options: None.
      @share: code and warning (s).

      Makes a code with which another owner can copy a disk-only snapshot. It replaces an earlier one.
    -->
    <method name="ShareSnapshot">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="share" type="a{sv}" direction="out"/>
    </method>
    <!--
      UnshareSnapshot:
      @name: A name or an id.
      @options: None.

      Revokes the code. Copies already accepted stay.
    -->
    <method name="UnshareSnapshot">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      AcceptSnapshot:
      @code: From ShareSnapshot.
      @options: name (s), in place of the original's.
      @snapshot: As in ListSnapshots.

      Gives the caller a copy of a shared snapshot.
    -->
    <method name="AcceptSnapshot">
      <arg name="code" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="snapshot" type="a{sv}" direction="out"/>
    </method>
    <!--
      DescribeCaller:
      @options: None.
      @caller: owner and kind (s): user, key or sandbox; scopes (as); isolated (b). Where they apply: key (its id), sandbox (an id), audience, expiresAt (s), allSandboxes (b).

      Tells whom a call counts as coming from, and what they may do.
    -->
    <method name="DescribeCaller">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="caller" type="a{sv}" direction="out"/>
    </method>
    <!--
      CreateKey:
      @options: name (s), a note; scopes (as) of read, exec, ssh, manage, ports, env and keys, or all, the default; sandbox (s), the only one that it reaches; isolated (b): what it makes is isolated; expiresInSeconds; sshKey (s), a public key: with sandbox, it can only open ssh, and only for that key; audience (s): mcp makes it good only there; allSandboxes (b): there it reaches more than it made; owner (s), for the administrator.
      @key: As in ListKeys, with key (s), which is never shown again.

      Makes a key. One that is made with a key is never wider than that one, expires no later, and
      is revoked with it.
    -->
    <method name="CreateKey">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="key" type="a{sv}" direction="out"/>
    </method>
    <!--
      ListKeys:
      @options: owner (s), for the administrator.
      @keys: Oldest first. Each has id, name, owner, createdAt (s), scopes (as), isolated, allSandboxes, expired (b), and may have sandbox, parent, expiresAt, lastUsedAt, sshKey and audience (s).

      Lists the caller's keys. A key that is not as wide as its owner sees itself and what it made.
    -->
    <method name="ListKeys">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="keys" type="aa{sv}" direction="out"/>
    </method>
    <!--
      RevokeKey:
      @id: A key's id.
      @options: None.

      Deletes a key and those made with it. Root may name any.
    -->
    <method name="RevokeKey">
      <arg name="id" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      GetVariables:
      @options: None.
      @variables: env (a{ss}).

      Gives the owner's variables.
    -->
    <method name="GetVariables">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="variables" type="a{sv}" direction="out"/>
    </method>
    <!--
      SetVariables:
      @options: env (a{ss}, required). Those of other names stay.

      Stores variables for the sandboxes that are made from now on, unless they are isolated or
      noEnv.
    -->
    <method name="SetVariables">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      DeleteVariable:
      @name: Its name.
      @options: None.

      Removes a variable. Sandboxes that have it keep it.
    -->
    <method name="DeleteVariable">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      AddSecret:
      @name: A DNS label.
      @options: upstream (s), an https URL; header (s), its name; value (s); prefix (s), such as "Bearer "; replace (b): take the place of one of that name, and keep its grants. The first three are required.
      @secret: As in ListSecrets.

      Gives a value to croft-proxyd, which adds it to the requests of the sandboxes that are granted
      it.
    -->
    <method name="AddSecret">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="secret" type="a{sv}" direction="out"/>
    </method>
    <!--
      ListSecrets:
      @options: None.
      @secrets: Oldest first. Each has id, name, upstream, header, createdAt, url (s), its base URL in a sandbox, variable (s), which holds that URL there, and sandboxes (as), the ids of those that are granted it.

      Lists the caller's secrets, without their values.
    -->
    <method name="ListSecrets">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="secrets" type="aa{sv}" direction="out"/>
    </method>
    <!--
      DeleteSecret:
      @name: Its name.
      @options: None.

      Deletes a secret, and ends the requests that are using it.
    -->
    <method name="DeleteSecret">
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      CheckVisit:
      @subdomain: A sandbox's subdomain.
      @options: port (required); tokens (as), up to 16 that the visitor showed; candidates (as), up to 16 values that may be tokens.
      @visit: id (s), which Revoked may name; sandbox (s); owner (s), a number that stands for its owner; public, localhost (b); token (s), the right one, if it was shown; unknown (as), the candidates that are the token of no port on this host.

      For croft-proxyd: judges a visit to a hosted port, without waking the sandbox. It fails with
      NotFound if the port is not hosted, and with Unauthorized if it is private and no token is
      right.
    -->
    <method name="CheckVisit">
      <arg name="subdomain" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="visit" type="a{sv}" direction="out"/>
    </method>
    <!--
      OpenVisit:
      @subdomain: A sandbox's subdomain.
      @options: port (required); tokens (as), up to 16 that the visitor showed; card (b), to ask for a way over the guest's network card.
      @stream: A dial stream of docs/channel.md. With card it is deferred, unless the port is hosted with localhost.
      @visit: As for CheckVisit. With a deferred stream, perhaps also socket (h) and address (s), as OpenSocket of org.croft.Network1.Manager gives them.

      For croft-proxyd: judges a visit as CheckVisit does, wakes the sandbox as any use does, and
      dials the port.
    -->
    <method name="OpenVisit">
      <arg name="subdomain" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="stream" type="h" direction="out"/>
      <arg name="visit" type="a{sv}" direction="out"/>
    </method>
    <!--
      CheckGrant:
      @ticket: What the sandbox's link sent.
      @name: The secret's name.
      @options: None.
      @grant: id (s), which Revoked may name; secret and sandbox (s), their ids.

      For croft-proxyd: judges a sandbox's use of a secret. It fails with NotFound unless the secret
      is granted.
    -->
    <method name="CheckGrant">
      <arg name="ticket" type="s" direction="in"/>
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="grant" type="a{sv}" direction="out"/>
    </method>
    <!--
      Revoked:
      @ids: Of keys, visits and grants.

      These have been revoked, have expired or have changed. Whoever carries bytes on their strength
      cuts them off. It is not repeated, so check again after croft-machined has restarted.
    -->
    <signal name="Revoked">
      <arg name="ids" type="as"/>
    </signal>
    <!--
      Suspended:
      @id: A sandbox's.

      Its streams stand still until a new use wakes it, so none that was kept may be used again.
    -->
    <signal name="Suspended">
      <arg name="id" type="s"/>
    </signal>
    <!--
      Status:
      @options: None.
      @status: version, accelerator (s); fastPath, drained (b); sandboxes (a{sv}: a count for each state); memory and disk (a{sv}: total, available, committed and limit, in bytes); pools (aa{sv}: image, size, state (s), ready, blank and target (x)). A pool's state is building, ready or failed; a failed one has a reason (s).

      Sums up the host, for its administrator.
    -->
    <method name="Status">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="status" type="a{sv}" direction="out"/>
    </method>
    <!--
      Diagnose:
      @options: None.
      @findings: Each has check, level (ok, warning or error) and message, and fix unless it is ok (all s).

      Checks the host, for its administrator, and makes a real clone. That boots the default image if
      it has no template yet, which can take minutes under emulation.
    -->
    <method name="Diagnose">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="findings" type="aa{sv}" direction="out"/>
    </method>
    <!--
      Collect:
      @options: None.
      @result: items and bytes (x) that were removed.

      Removes templates that are out of use, old history, and whatever nothing refers to. For the
      administrator.
    -->
    <method name="Collect">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="result" type="a{sv}" direction="out"/>
    </method>
    <!--
      SaveAll:
      @options: None.

      Stops every sandbox with its memory, and starts no more until RestoreAll. For the administrator.
    -->
    <method name="SaveAll">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      RestoreAll:
      @options: None.

      Resumes what SaveAll, or the host going down, stopped. For the administrator.
    -->
    <method name="RestoreAll">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      Drain:
      @options: graceSeconds (x): how long running sandboxes may go on first, up to a day.

      As SaveAll, but the host stays closed across restarts and reboots, until Undrain. A sandbox
      that cannot be saved keeps running, and the call fails. For the administrator.
    -->
    <method name="Drain">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      Undrain:
      @options: None.

      Opens a drained host, and resumes what Drain stopped. For the administrator.
    -->
    <method name="Undrain">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
  </interface>

  <!--
    org.croft.Machine1.Sandbox:
    @short_description: One sandbox

    At /org/croft/Machine1/sandbox/ID. Only its owner and root can list, read or call it, so its
    properties announce no changes. A method returns when its work is done; one that boots a guest
    can outlast a client's default timeout, and then still finishes.
  -->
  <interface name="org.croft.Machine1.Sandbox">
    <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false"/>
    <!--
      Describe:
      @options: None.
      @sandbox: id, name, owner, state, image, size, accelerator, access, createdAt, lastActivityAt (s); subdomain and hostedDomain (s), of which its ports' URLs are made; cpus, memory, disk, diskUsed (x); isolated, noEnv, hasSavedMemory (b); idleStopMinutes (d); networks, secrets (as); egress (s); labels (a{ss}); lineage (aa{sv}, nearest first: kind, id and name). Where they apply: hostKey (s), the public key of its sshd; address, address6 (s); allow (as); machine (s), which names its domain; reason (s), for a failed one the cause and for a stopped one user, idle, memory, deadline, budget, host or guest, and memory also for one that is stopping or suspended because the host is short of it, and disk for one that is suspended until the host's disk has room; expiresAt, deleteAt (s); and from the last resume memoryRestored (b) and resumeReason (s).

      Describes the sandbox without waking it.
    -->
    <method name="Describe">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="sandbox" type="a{sv}" direction="out"/>
    </method>
    <!--
      Update:
      @options: labels (a{ss}), in place of all it has; idleStopMinutes; ttlSeconds and deleteAfterSeconds, both from now. 0 is never.
      @sandbox: As Describe gives it.

      Changes the sandbox without waking it.
    -->
    <method name="Update">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="sandbox" type="a{sv}" direction="out"/>
    </method>
    <!--
      Delete:
      @options: None.

      Halts the guest and deletes the sandbox with its disk.
    -->
    <method name="Delete">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      GetLogs:
      @options: None.
      @text: The last 1 MiB. It comes from the guest, and may hold any bytes.

      Gives what the guest wrote to its console.
    -->
    <method name="GetLogs">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="text" type="ay" direction="out"/>
    </method>
    <!--
      Run:
      @argv: The exact argument list.
      @options: user, cwd (s); env (a{ss}); timeoutSeconds; stdin (ay or s, up to 1 MiB).
      @status: The exit code; 128+N for a signal, 126 or 127 if it cannot start, 124 on timeout.
      @stdout: Its standard output.
      @stderr: Its standard error.

      Runs a command and waits for it. One that writes more than 1 MiB is killed, and the call fails
      with TooLarge.
    -->
    <method name="Run">
      <arg name="argv" type="as" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="status" type="i" direction="out"/>
      <arg name="stdout" type="ay" direction="out"/>
      <arg name="stderr" type="ay" direction="out"/>
    </method>
    <!--
      Exec:
      @argv: The exact argument list. Each is a byte string that ends with its only NUL.
      @options: shell (b): argv is one shell command; user (s); cwd (s or ay); env (a{ss}); timeoutSeconds; detach (b); terminal (b), with rows and columns; noStdin (b); errand (s); with detach also keepStdin, follow (b) and tag (s).
      @stream: A socket that speaks the records of docs/channel.md. The request is already sent.

      Starts a command.
    -->
    <method name="Exec">
      <arg name="argv" type="aay" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="stream" type="h" direction="out"/>
    </method>
    <!--
      OpenStream:
      @operation: One of the process, file and archive operations of docs/channel.md.
      @options: Its fields: path, to (s or ay); user, errand, ifVersion (s); pid, offset, signal, mode, size, depth, rows, columns (numbers); recursive, close (b).
      @stream: As for Exec.

      Works with detached commands and with files. Where use would not wake the sandbox, its files
      are read from its disk.
    -->
    <method name="OpenStream">
      <arg name="operation" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="stream" type="h" direction="out"/>
    </method>
    <!--
      Suspend:
      @options: None.
      @sandbox: As Describe gives it.

      Halts the processors and keeps the memory.
    -->
    <method name="Suspend">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="sandbox" type="a{sv}" direction="out"/>
    </method>
    <!--
      Stop:
      @options: cold (b): shut down, and keep no memory; wait (b, true unless given).
      @sandbox: As Describe gives it.

      Saves the memory and frees the virtual machine. If that fails the sandbox goes on running.
    -->
    <method name="Stop">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="sandbox" type="a{sv}" direction="out"/>
    </method>
    <!--
      Resume:
      @options: size, cpus, memory and disk, as for Create, to resize a stopped sandbox.
      @sandbox: As Describe gives it. When memoryRestored is false, resumeReason is cpu_mismatch, resized, no_memory_snapshot or restore_failed.

      Makes the sandbox run.
    -->
    <method name="Resume">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="sandbox" type="a{sv}" direction="out"/>
    </method>
    <!--
      Reboot:
      @options: None.
      @sandbox: As Describe gives it.

      Shuts the guest down and boots it from its disk.
    -->
    <method name="Reboot">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="sandbox" type="a{sv}" direction="out"/>
    </method>
    <!--
      Fork:
      @options: name (s), which gets -1, -2 and so on if there are several; count (up to 64); diskOnly (b); isolated, noEnv (b), which need diskOnly; ttlSeconds and deleteAfterSeconds, for the copies; idempotencyKey (s).
      @sandboxes: The copies, as Describe gives them, each with pausedMs (d): how long the parent was paused.

      Copies memory, processes and disk at one instant. Either all the copies are made or none.
    -->
    <method name="Fork">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="sandboxes" type="aa{sv}" direction="out"/>
    </method>
    <!--
      Snapshot:
      @options: name (s, required); memory (b); labels (a{ss}); idempotencyKey (s).
      @snapshot: As in ListSnapshots.

      Saves the disk, or the disk and the memory, under a name.
    -->
    <method name="Snapshot">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="snapshot" type="a{sv}" direction="out"/>
    </method>
    <!--
      Rollback:
      @options: snapshot (s, required).
      @sandbox: As Describe gives it.

      Puts the snapshot's disk, and its memory if it has any, in place of the sandbox's, and runs it.
    -->
    <method name="Rollback">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="sandbox" type="a{sv}" direction="out"/>
    </method>
    <!--
      GetNetworks:
      @options: None.
      @networks: networks (as), the named ones; default (b), whether it is in that one too.

      Tells which networks the sandbox is in.
    -->
    <method name="GetNetworks">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="networks" type="a{sv}" direction="out"/>
    </method>

    <!--
      SetNetworks:
      @options: networks (as, required): up to 8 DNS labels, in place of the named ones that it has.
      @networks: As GetNetworks gives them.

      Changes the networks at once, without waking the sandbox.
    -->
    <method name="SetNetworks">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="networks" type="a{sv}" direction="out"/>
    </method>

    <!--
      GetEgress:
      @options: None.
      @egress: egress (s): open, none or allow; allow (as); refused (aa{sv}), as GetRefusals of org.croft.Network1.Manager gives them.

      Tells what the sandbox may reach, and what it was refused recently.
    -->
    <method name="GetEgress">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="egress" type="a{sv}" direction="out"/>
    </method>

    <!--
      SetEgress:
      @options: egress (required): "open" or "none" (s), or an allowlist (as) of up to 256 domains, domains that start with "*.", and CIDRs.
      @egress: As GetEgress gives it.

      Changes the egress at once, without waking the sandbox.
    -->
    <method name="SetEgress">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="egress" type="a{sv}" direction="out"/>
    </method>

    <!--
      OpenTunnel:
      @operation: dial, listen, accept or ssh, as in docs/channel.md.
      @options: port, for dial and listen; connection, for accept; publicKey (s), for ssh: the one that sshd will let in.
      @stream: As for Exec.

      Opens a byte stream to a port or to sshd, or waits for connections in the guest.
    -->
    <method name="OpenTunnel">
      <arg name="operation" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="stream" type="h" direction="out"/>
    </method>
    <!--
      DeriveKey:
      @options: None.
      @key: key (s).

      Makes a key that can only describe this sandbox, and use its commands and files. It is not
      stored, is the same each time, and lasts as long as the caller's key, whose id it bears.
    -->
    <method name="DeriveKey">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="key" type="a{sv}" direction="out"/>
    </method>
    <!--
      HostPort:
      @options: port (required): 0 stands for every port that is not hosted by number, and has no url; public (b); localhost (b): also reach a server bound to loopback; rotate (b): make a new token. One that is left out stays as it was.
      @port: port (x), url (s), public and localhost (b). A private one has token (s), which is in its url too, unless the caller may not publish ports.

      Gives a port an HTTPS URL, without waking the sandbox. Calling it again keeps the URL and the
      token.
    -->
    <method name="HostPort">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="port" type="a{sv}" direction="out"/>
    </method>
    <!--
      ListPorts:
      @options: None.
      @ports: As HostPort gives them, by number.

      Lists the hosted ports.
    -->
    <method name="ListPorts">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="ports" type="aa{sv}" direction="out"/>
    </method>
    <!--
      UnhostPort:
      @options: port (required).

      Takes a port's URL away, and closes its connections.
    -->
    <method name="UnhostPort">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <!--
      GrantSecret:
      @options: name (s, required).
      @secret: As in ListSecrets.

      Lets the sandbox use a secret, without waking it.
    -->
    <method name="GrantSecret">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="secret" type="a{sv}" direction="out"/>
    </method>
    <!--
      RevokeSecret:
      @options: name (s, required).

      Withdraws a secret, and ends the requests that are using it.
    -->
    <method name="RevokeSecret">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>

    <!-- Id: Random, and never used again. -->
    <property name="Id" type="s" access="read"/>
    <!-- Name: Unique among the owner's sandboxes. -->
    <property name="Name" type="s" access="read"/>
    <!-- Owner: The owner's name. -->
    <property name="Owner" type="s" access="read"/>
    <!-- State: starting, running, suspended, stopping, stopped or failed. -->
    <property name="State" type="s" access="read"/>
    <!-- Image: The image that it descends from. -->
    <property name="Image" type="s" access="read"/>
    <!-- Size: The name of its size, or custom. -->
    <property name="Size" type="s" access="read"/>
    <!-- Cpus: Virtual processors. -->
    <property name="Cpus" type="x" access="read"/>
    <!-- Memory: In bytes. -->
    <property name="Memory" type="x" access="read"/>
    <!-- Disk: In bytes. -->
    <property name="Disk" type="x" access="read"/>
    <!-- Isolated: Fixed at creation. -->
    <property name="Isolated" type="b" access="read"/>
    <!-- Labels: The owner's own notes. -->
    <property name="Labels" type="a{ss}" access="read"/>
  </interface>
</node>
