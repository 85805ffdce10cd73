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
      move:
        type: boolean
        description: In a cluster, move the sandboxes to other hosts instead of saving them here

  - method: Manager.Undrain
    summary: Open a drained host, and resume what Drain stopped
    action: administer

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
