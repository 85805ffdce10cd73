# SPDX-License-Identifier: LGPL-2.1-or-later
# The interfaces of org.croft.Machine1. Their methods are in the files of their subjects.
x-dbus-interfaces:
  Manager:
    file: org.croft.Machine1.xml
    summary: Makes and finds sandboxes
    description:
      - >-
        At /org/croft/Machine1 on org.croft.Machine1. The caller's Unix user is the owner. What
        belongs to another owner is not found, except by root, who reaches any sandbox by its id.
      - >-
        Every method ends with options, whose names are those of the REST fields. An unknown one is
        an error. A number may have any numeric type; a size may be a string such as "2G", and a
        duration a string such as "5m". Errors are named like org.croft.Error.NameTaken.
      - >-
        A result that has a type of croft-api(7) is a dictionary of that type's members, or an array
        of those. A string is s, an integer x, any other number d, and a boolean b. Strings is
        a{ss}, and other objects are a{sv}. A member that would be null is left out.
      - >-
        A call with more than ${BUS_VALUES_MAX} values, in which a map's entry counts as 18, is
        refused unread. An option may have ${OPTION_ENTRIES_MAX} entries.
      - >-
        Only root and a gateway may say whom they speak for. The user croft-gateway may give the
        option caller ((uu): a user id and a process id), croft-gateway-edge callerKey (s: a key),
        and croft-gateway-guest callerTicket (s: what a sandbox's link sent). A gateway adds
        callerAudience (s) for a call from /mcp. Anyone may add requestId (s), which goes to the
        journal, and callerReach (s): own limits the call to what the caller's MCP clients made.
    signals:
      Revoked:
        description: >-
          These have been revoked, have expired or have changed. Whoever carries bytes on their
          strength cuts them off. It is not repeated, so check again after croft-machined has
          restarted.
        arguments: {ids: {type: as, description: 'Of keys, hosted ports and grants'}}
      Suspended:
        description: >-
          Its streams stand still until a new use wakes it, so none that was kept may be used again.
        arguments: {id: {type: s, description: A sandbox's}}

  Sandbox:
    file: org.croft.Machine1.xml
    summary: One sandbox
    description:
      - >-
        At /org/croft/Machine1/sandbox/ID. Only its owner and root can list, read or call it, so its
        properties announce no changes. A method returns when its work is done; one that boots a
        guest can outlast a client's default timeout, and then still finishes.
    properties:
      Id: {type: s, description: 'Random, and never used again'}
      Name: {type: s, description: Unique among the owner's sandboxes}
      Owner: {type: s, description: The owner's name}
      Host: {type: s, description: The name of the host that has it}
      State: {type: s, description: 'starting, running, suspended, stopping, stopped or failed'}
      Image: {type: s, description: The image that it descends from}
      Size: {type: s, description: 'The name of its size, or custom'}
      Cpus: {type: x, description: Virtual processors}
      Memory: {type: x, description: In bytes}
      Disk: {type: x, description: In bytes}
      Isolated: {type: b, description: Fixed at creation}
      Labels: {type: 'a{ss}', description: The owner's own notes}

  Fleet:
    file: org.croft.Machine1.Fleet.xml
    summary: Limits, usage, events and retries
    description:
      - >-
        At /org/croft/Machine1 on org.croft.Machine1, beside the Manager, whose rules for callers
        and options hold here too. A caller that is restricted to one sandbox sees the usage and the
        events of that one alone.
      - >-
        Create, CreateSandbox, Fork and Snapshot take the option idempotencyKey (s): 1 to
        ${IDEMPOTENCY_KEY_MAX} printable ASCII characters. For ${IDEMPOTENCY_AGE_MAX} a call with
        the same key and arguments makes nothing and gives the first one's result, in which each
        dictionary then has replayed (b). Other arguments fail with IdempotencyConflict. A call that
        failed does not use its key up.
      - >-
        The message of a RateLimited that knows how long to wait ends with " [Retry-After:
        SECONDS]".
    signals:
      EventsAdded:
        description: >-
          Somebody has new events. Subscribe first, then call ListEvents after each of these.
