# SPDX-License-Identifier: LGPL-2.1-or-later
# The administrator's methods, which have no routes.
x-dbus-methods:
  - method: Manager.AbandonRequest
    summary: Treat calls as if their caller had left the bus
    description: >-
      The queued ones fail with Interrupted, and a Run is killed. A change that has begun is
      finished.
    action: none
    arguments:
      id: {type: s, description: The requestId of calls that this connection has under way}

  - method: Manager.Status
    summary: Sum up the host
    action: administer
    results:
      status:
        type: a{sv}
        description: >-
          version, accelerator (s); fastPath, drained (b); sandboxes (a{sv}: a count for each
          state); memory and disk (a{sv}: total, available, committed and limit, in bytes); pools
          (aa{sv}: image, size, state (s), ready, blank and target (x)). A pool's state is building,
          ready or failed; a failed one has a reason (s)

  - method: Manager.Diagnose
    summary: Check the host, and make a real clone
    description: >-
      That boots the default image if it has no template yet, which can take minutes under
      emulation.
    action: administer
    results:
      findings:
        type: aa{sv}
        description: >-
          Each has check, level (ok, warning or error) and message, and fix unless it is ok (all s)

  - method: Manager.Collect
    summary: Remove templates that are out of use, old history, and whatever nothing refers to
    action: administer
    results: {result: {type: 'a{sv}', description: items and bytes (x) that were removed}}

  - method: Manager.SaveAll
    summary: Stop every sandbox with its memory, and start no more until RestoreAll
    action: administer

  - method: Manager.RestoreAll
    summary: Resume what SaveAll, or the host going down, stopped
    action: administer

  - method: Manager.Drain
    summary: As SaveAll, but the host stays closed across restarts and reboots, until Undrain
    description: A sandbox that cannot be saved keeps running, and the call fails.
    action: administer
    options:
      graceSeconds:
        $ref: '#/components/schemas/Duration'
        minimum: 0
        maximum: $DRAIN_GRACE_MAX
        description: How long running sandboxes may go on first

  - method: Manager.Evacuate
    summary: As Drain, but first move the sandboxes and volumes to other hosts of the cluster
    description: One that cannot move is saved here.
    action: administer
    options:
      graceSeconds:
        $ref: '#/components/schemas/Duration'
        minimum: 0
        maximum: $DRAIN_GRACE_MAX
        description: How long running sandboxes may go on first
    results:
      sandboxes:
        type: aa{sv}
        description: >-
          Each has id, name and owner, and either host, where it went, or error, why it stayed (all
          s). Volumes come last, and have kind (s), which is volume

  - method: Manager.Undrain
    summary: Open a drained host, and resume what Drain stopped
    action: administer

  - method: Manager.InitCluster
    summary: Make a cluster of this host
    action: administer
    options:
      name:
        type: string
        description: This host's name in the cluster; the first label of its hostname unless given
      address:
        type: string
        description: Where the other hosts reach it; that of its default route unless given
      etcdUrls:
        type: array
        items: {type: string}
        description: An existing etcd. Without it, the first three hosts run one
      etcdAuthority: {type: string, description: "That etcd's authority, in PEM"}
      etcdIdentity: {type: string, description: "A client's certificate and key for it, in PEM"}
    results:
      result:
        type: a{sv}
        description: name (s), this host's; notes (as), sentences for the administrator

  - method: Manager.CreateJoinToken
    summary: Make a token with which one host can join this cluster
    action: administer
    options:
      expiresInSeconds:
        $ref: '#/components/schemas/Duration'
        minimum: 1
        maximum: 604800
        description: How long it is good; an hour unless given
    results: {token: {type: 'a{sv}', description: token and expiresAt (s)}}

  - method: Manager.JoinCluster
    summary: Add this host, and what it has, to a cluster
    description: A host that is refused stays alone, and can use the token again.
    action: administer
    arguments: {token: {type: s, description: From CreateJoinToken on a host of the cluster}}
    options:
      name:
        type: string
        description: As for InitCluster
      address:
        type: string
        description: Unless given, the one from which it reaches the host that made the token
    results: {result: {type: 'a{sv}', description: As of InitCluster}}

  - method: Manager.LeaveCluster
    summary: Take this host out of its cluster; it keeps its sandboxes
    action: administer
    options:
      force: {type: boolean, description: Even if the others cannot be told}

  - method: Manager.ListMembers
    summary: List the cluster's hosts, or this one if it is alone
    action: administer
    results:
      hosts:
        type: aa{sv}
        description: >-
          Each has name, address, state (up or down) and, if it is up, version (all s); etcd (b),
          whether it is a member of that; and status (a{sv}), what it tells the other hosts

  - method: Manager.ForgetHost
    summary: Take out a host that is gone for good
    description: It refuses one that is up. If it fails half way, call it again.
    action: administer
    arguments: {name: {type: s, description: The host's name}}
    options:
      force:
        type: boolean
        description: Even if etcd must start again from this host, the last of three members
    results: {result: {type: 'a{sv}', description: "name (s), that host's; notes (as)"}}

  - method: Fleet.AddOwner
    summary: Add an owner
    action: administer
    arguments:
      name:
        type: s
        description: A Unix user's name, or a DNS label for an owner who has only keys
    raw-options: As for SetQuota
    results: {owner: {type: 'a{sv}', description: As in ListOwners}}

  - method: Fleet.ListOwners
    summary: List the owners
    action: administer
    results:
      owners:
        type: aa{sv}
        description: >-
          Oldest first. Each has name (s), sandboxes (x) and limits (a{sv}), as GetLimits gives
          them. A Unix user has uid (x)

  - method: Fleet.SetQuota
    summary: Change an owner's limits
    description: >-
      Only a budget that is spent stops what is running. One above 0 is refused unless the host has
      prices.
    action: administer
    arguments: {name: {type: s, description: An owner's name}}
    raw-options: >-
      running, startsPerMinute, memory, storage, snapshots and budget. Each is a number, or a
      string: a number, a size, "off" or "default". 0 allows nothing. One that is left out stays as
      it was
    results: {owner: {type: 'a{sv}', description: As in ListOwners}}
