# SPDX-License-Identifier: LGPL-2.1-or-later
# The life cycle of a sandbox.
tags: [{name: sandboxes}]

paths:
  /sandboxes:
    post:
      operationId: createSandbox
      summary: Make a sandbox, and wait until it runs
      description: A sandbox that cannot be started is removed.
      parameters: [{$ref: '#/components/parameters/idempotencyKey'}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                name: {type: string, description: A DNS label; one is made up otherwise}
                host: {type: string, description: The host to make it on; one is chosen otherwise}
                size: {$ref: '#/components/x-fields/size'}
                cpus: {$ref: '#/components/x-fields/cpus'}
                memory: {$ref: '#/components/x-fields/memory'}
                disk: {$ref: '#/components/x-fields/disk'}
                image:
                  type: string
                  description: >-
                    An image's name. One that has a tag, a digest or a slash is pulled if you lack
                    it. Give at most one of image, fromSnapshot and fromLabels
                pull: {type: boolean, description: With false a missing image is not pulled}
                entrypoint:
                  type: boolean
                  description: Start the image's ENTRYPOINT and CMD, as a detached command
                fromSnapshot: {type: string, description: A snapshot's name or id}
                fromLabels:
                  $ref: '#/components/schemas/Strings'
                  description: The newest snapshot that the owner made and that has these
                isolated:
                  type: boolean
                  description: Keep it, and its copies, off the owner's default network
                noEnv: {type: boolean, description: Leave the owner's variables out}
                env: {$ref: '#/components/x-fields/env'}
                secrets:
                  type: array
                  items: {type: string}
                  description: The names of secrets to grant. A key also needs the scope env for this
                volumes:
                  type: array
                  items: {type: string}
                  description: Each is NAME:/PATH, or NAME:/PATH:ro for one that it may only read
                labels: {$ref: '#/components/x-fields/labels'}
                networks: {$ref: '#/components/x-fields/networks'}
                egress: {$ref: '#/components/x-fields/egress'}
                access:
                  type: string
                  enum: [self, owner]
                  description: Whose rights croft has inside it
                idleStopMinutes: {$ref: '#/components/x-fields/idleStopMinutes'}
                ttlSeconds: {$ref: '#/components/x-fields/ttlSeconds'}
                deleteAfterSeconds: {$ref: '#/components/x-fields/deleteAfterSeconds'}
                leaseSeconds:
                  $ref: '#/components/schemas/Duration'
                  description: It is deleted after this long without use or an open stream
                  minimum: 0
                  maximum: $TTL_MAX
              additionalProperties: false
      responses:
        '201': {content: {application/json: {schema: {$ref: '#/components/schemas/Sandbox'}}}}
      x-handler: create
      x-dbus:
        method: Fleet.CreateSandbox
        description: >-
          Create, with a description for its answer. So a replay can be told apart, and is the same
          after the sandbox has been deleted.
        action: manage
        scopes: [manage]
        traits: [creates, mcp]
        arguments: {name: {type: s, description: 'A DNS label, or "" to have one made up'}}
        options: {wait: {type: boolean, description: Return only once it runs}}
        results: {sandbox: {type: 'a{sv}', schema: Sandbox}}

    get:
      operationId: listSandboxes
      summary: List sandboxes, oldest first
      parameters:
        - {$ref: '#/components/parameters/labels'}
        - {$ref: '#/components/parameters/allOwners'}
        - {$ref: '#/components/parameters/newestFirst'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
        - name: state
          in: query
          description: One, or several with commas. One that is unreachable also has its lastState
          schema: {type: string}
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [sandboxes]
                properties:
                  sandboxes: {type: array, items: {$ref: '#/components/schemas/Sandbox'}}
                  next: {$ref: '#/components/schemas/Cursor'}
                additionalProperties: false
      x-handler: long_list
      x-list: sandboxes
      x-dbus:
        method: Manager.ListSandboxes
        action: view
        scopes: [read]
        traits: [restricted, guest, mcp]
        options:
          labels: {$ref: '#/components/schemas/Strings', description: They must all match}
          limit:
            type: integer
            minimum: 1
            maximum: $LISTING_PAGE_MAX
            description: With it, each row has a cursor (s)
          cursor: {type: string, description: Go on after that row}
          state: {oneOf: [{type: string}, {type: array, items: {type: string}}]}
          evictedAsRunning:
            type: boolean
            description: For state, one whose reason is memory counts as running
        results: {sandboxes: {type: 'aa{sv}', schema: Sandbox}}

  /sandboxes/{sandbox}:
    get:
      operationId: getSandbox
      summary: Describe a sandbox without waking it
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      responses: {'200': {$ref: '#/components/responses/Sandbox'}}
      x-dbus:
        method: Sandbox.Describe
        action: view
        scopes: [read]
        traits: [restricted, guest, derived, mcp]
        results: {sandbox: {type: 'a{sv}', schema: Sandbox}}

    patch:
      operationId: updateSandbox
      summary: Change labels and time limits
      description: It does not wake the sandbox.
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                labels:
                  $ref: '#/components/x-fields/labels'
                  description: In place of all that it has
                idleStopMinutes: {$ref: '#/components/x-fields/idleStopMinutes'}
                ttlSeconds: {$ref: '#/components/x-fields/ttlSeconds'}
                deleteAfterSeconds: {$ref: '#/components/x-fields/deleteAfterSeconds'}
                ttlDropsMemory:
                  type: boolean
                  description: The stop at its deadline keeps only the disk
                autoResumeSeconds:
                  $ref: '#/components/schemas/Duration'
                  minimum: 0
                  maximum: $TTL_MAX
                  description: >-
                    Use wakes it also from saved memory of your stop or its deadline's, and it then
                    runs for at least this long. 0 turns that off
                retentionSeconds:
                  $ref: '#/components/schemas/Duration'
                  minimum: 0
                  maximum: $RETENTION_MAX
                  description: >-
                    It is deleted once it has been stopped for this long, other than by the host or
                    for being idle. Such a stop sets deleteAt, and a resume clears it. 0 turns that
                    off
              additionalProperties: false
      responses: {'200': {$ref: '#/components/responses/Sandbox'}}
      x-dbus:
        method: Sandbox.Update
        action: manage
        scopes: [manage]
        traits: [restricted]
        results: {sandbox: {type: 'a{sv}', schema: Sandbox}}

    delete:
      operationId: deleteSandbox
      summary: Delete a sandbox with its disk
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-dbus:
        method: Sandbox.Delete
        action: manage
        scopes: [manage]
        traits: [restricted, mcp]

  /sandboxes/{sandbox}/logs:
    get:
      operationId: getLogs
      summary: Read the console's last ${CONSOLE_BYTES_MAX}
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [logs]
                properties: {logs: {type: string}}
                additionalProperties: false
      x-list: logs
      x-dbus:
        method: Sandbox.GetLogs
        action: view
        scopes: [read]
        traits: [restricted, guest]
        results: {text: {type: ay, description: 'It comes from the guest, and may hold any bytes'}}

  /sandboxes/{sandbox}/history:
    get:
      operationId: getHistory
      summary: Tell what was done with a sandbox
      description: >-
        The newest entries of the last ${HISTORY_AGE_MAX}, oldest first. The next page has older
        ones. Only a caller who may run commands there gets command.
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/cursor'}
        - name: limit
          in: query
          schema: {type: integer, minimum: 1, maximum: $HISTORY_PAGE_MAX, default: $PAGE_ROWS_MAX}
        - {name: before, in: query, description: An entry's id, schema: {type: integer, minimum: 0}}
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [history]
                properties:
                  history: {type: array, items: {$ref: '#/components/schemas/HistoryEntry'}}
                  next: {$ref: '#/components/schemas/Cursor'}
                additionalProperties: false
      x-handler: history
      x-list: history
      x-dbus:
        method: Manager.GetHistory
        action: view
        scopes: [read]
        traits: [restricted, guest]
        arguments: {name: {type: s, description: 'A name or an id, also of a deleted sandbox'}}
        options: {cursor: null}
        results: {entries: {type: 'aa{sv}', schema: HistoryEntry}}

  /sandboxes/{sandbox}/metrics:
    get:
      operationId: getSandboxMetrics
      summary: Measure a sandbox without waking it
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - name: samples
          in: query
          description: Also give those of the last ${SAMPLE_AGE_MAX}
          schema: {type: boolean}
      responses:
        '200':
          content: {application/json: {schema: {$ref: '#/components/schemas/SandboxMetrics'}}}
      x-dbus:
        method: Fleet.GetSandboxMetrics
        action: view
        scopes: [read]
        traits: [restricted, guest]
        arguments: {sandbox: {type: s, description: A name or an id}}
        results: {metrics: {type: 'a{sv}', schema: SandboxMetrics}}

  /sandboxes/{sandbox}/suspend:
    post:
      operationId: suspendSandbox
      summary: Halt the processors and keep the memory
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      responses: {'200': {$ref: '#/components/responses/Sandbox'}}
      x-dbus:
        method: Sandbox.Suspend
        action: manage
        scopes: [manage]
        traits: [restricted, guest]
        results: {sandbox: {type: 'a{sv}', schema: Sandbox}}

  /sandboxes/{sandbox}/stop:
    post:
      operationId: stopSandbox
      summary: Save the memory and free the virtual machine
      description: If that fails, the sandbox goes on running.
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                cold: {type: boolean, description: 'Shut down, and keep no memory', x-query: true}
                noWait:
                  type: boolean
                  x-query: true
                  description: Answer while it is still stopping
              additionalProperties: false
      responses: {'200': {$ref: '#/components/responses/Sandbox'}}
      x-handler: stop
      x-dbus:
        method: Sandbox.Stop
        action: manage
        scopes: [manage]
        traits: [restricted, guest, mcp]
        options:
          noWait: null
          wait: {type: boolean, default: true, description: Return only once it has stopped}
        results: {sandbox: {type: 'a{sv}', schema: Sandbox}}

  /sandboxes/{sandbox}/resume:
    post:
      operationId: resumeSandbox
      summary: Make a sandbox run, perhaps at another size
      description: >-
        Only a stopped sandbox can be resized. When memoryRestored is false, resumeReason says why.
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                size: {$ref: '#/components/x-fields/size'}
                cpus: {$ref: '#/components/x-fields/cpus'}
                memory: {$ref: '#/components/x-fields/memory'}
                disk: {$ref: '#/components/x-fields/disk'}
              additionalProperties: false
      responses: {'200': {$ref: '#/components/responses/Sandbox'}}
      x-handler: resume
      x-dbus:
        method: Sandbox.Resume
        action: manage
        scopes: [manage]
        traits: [restricted, mcp]
        results: {sandbox: {type: 'a{sv}', schema: Sandbox}}

  /sandboxes/{sandbox}/move:
    post:
      operationId: moveSandbox
      summary: Move a sandbox to another host of the cluster
      description: >-
        It keeps its id, address and URLs, and its memory and processes. When memoryRestored is
        false, resumeReason says why.
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                host: {type: string, description: Where to; one is chosen otherwise}
                allowColdBoot:
                  type: boolean
                  description: >-
                    If that host's processors cannot run its memory, boot it from its disk.
                    Otherwise such a move is refused
              additionalProperties: false
      responses: {'200': {$ref: '#/components/responses/Sandbox'}}
      x-handler: resume
      x-dbus:
        method: Sandbox.Move
        action: manage
        scopes: [manage]
        results: {sandbox: {type: 'a{sv}', schema: Sandbox}}

  /sandboxes/{sandbox}/reboot:
    post:
      operationId: rebootSandbox
      summary: Boot a sandbox from its disk
      description: It shuts the guest down first.
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      responses: {'200': {$ref: '#/components/responses/Sandbox'}}
      x-dbus:
        method: Sandbox.Reboot
        action: manage
        scopes: [manage]
        traits: [restricted]
        results: {sandbox: {type: 'a{sv}', schema: Sandbox}}

  /sandboxes/{sandbox}/fork:
    post:
      operationId: forkSandbox
      summary: Copy memory, processes and disk
      description: All three are copied at one instant. Either all the copies are made or none.
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/idempotencyKey'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                name: {type: string, description: 'With several copies it gets -1, -2 and so on'}
                count: {type: integer, minimum: 1, maximum: $FORK_COUNT_MAX, default: 1}
                diskOnly: {type: boolean, description: 'Copy the disk alone, and boot the copies'}
                isolated: {type: boolean, description: Needs diskOnly}
                noEnv: {type: boolean, description: Needs diskOnly}
                ttlSeconds: {$ref: '#/components/x-fields/ttlSeconds'}
                deleteAfterSeconds: {$ref: '#/components/x-fields/deleteAfterSeconds'}
              additionalProperties: false
      responses:
        '201':
          content:
            application/json:
              schema:
                type: object
                required: [sandboxes]
                properties:
                  sandboxes: {type: array, items: {$ref: '#/components/schemas/Sandbox'}}
                additionalProperties: false
      x-handler: copy
      x-list: sandboxes
      x-dbus:
        method: Sandbox.Fork
        action: manage
        scopes: [manage]
        traits: [creates, acts-as-guest, mcp]
        results: {sandboxes: {type: 'aa{sv}', schema: Sandbox}}

  /sandboxes/{sandbox}/rollback:
    post:
      operationId: rollBackSandbox
      summary: Put a snapshot in a sandbox's place
      description: The sandbox gets the snapshot's disk, and its memory if it has any, and runs.
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [snapshot]
              properties: {snapshot: {type: string, description: A name or an id}}
              additionalProperties: false
      responses: {'200': {$ref: '#/components/responses/Sandbox'}}
      x-dbus:
        method: Sandbox.Rollback
        action: manage
        scopes: [manage]
        traits: [restricted, acts-as-guest, names-snapshot, mcp]
        results: {sandbox: {type: 'a{sv}', schema: Sandbox}}

x-dbus-methods:
  - method: Manager.Create
    summary: Make a sandbox
    description: >-
      Returns when the sandbox is running or, without wait, after 20 seconds while it is still
      starting. A sandbox that cannot be started is removed.
    action: manage
    scopes: [manage]
    traits: [creates]
    arguments: {name: {type: s, description: 'A DNS label, or "" to have one made up'}}
    options-of: CreateSandbox
    results: {sandbox: {type: o, description: The new sandbox}}

  - method: Manager.GetSandbox
    summary: Find a sandbox
    action: view
    scopes: [read]
    traits: [restricted, guest, derived, mcp]
    arguments: {name: {type: s, description: A name or an id}}
    results: {sandbox: {type: o, description: 'Its object, /org/croft/Machine1/sandbox/ID'}}

  - method: Fleet.Replay
    summary: Give the result of a call to a sandbox that has since been deleted
    description: It fails with NotFound if there was no such call.
    action: manage
    scopes: [manage]
    traits: [restricted, guest]
    arguments:
      sandbox: {type: s, description: The name or the id that it had}
      method: {type: s, description: Fork or Snapshot}
    raw-options: Those of that call, with its idempotencyKey
    results: {result: {type: v, description: What that call gives for a replay}}

  - method: Properties.Get
    summary: Read a property of a sandbox
    action: view
    scopes: [read]
    traits: [restricted, guest]

  - method: Properties.GetAll
    summary: Read all properties of a sandbox
    action: view
    scopes: [read]
    traits: [restricted, guest]

components:
  x-fields:
    size: {type: string, description: 'tiny, small, default, large or xlarge'}
    cpus: {type: integer, minimum: 1, maximum: $CPUS_MAX, description: In place of the size's}
    memory:
      $ref: '#/components/schemas/Bytes'
      minimum: $MEMORY_MIN
      maximum: $MEMORY_MAX
      description: In place of the size's
    disk:
      $ref: '#/components/schemas/Bytes'
      minimum: $DISK_MIN
      maximum: $DISK_MAX
      description: In place of the size's
    idleStopMinutes:
      $ref: '#/components/schemas/Duration'
      minimum: 0
      maximum: $TTL_MAX
      description: It is stopped after this long without use
    ttlSeconds:
      $ref: '#/components/schemas/Duration'
      minimum: 0
      maximum: $TTL_MAX
      description: It is stopped this long from now
    deleteAfterSeconds:
      $ref: '#/components/schemas/Duration'
      minimum: 0
      maximum: $DELETE_AFTER_MAX
      description: It is deleted this long from now
  responses:
    Sandbox:
      description: The sandbox
      content: {application/json: {schema: {$ref: '#/components/schemas/Sandbox'}}}
  schemas:
    Sandbox:
      type: object
      required: [id, name, owner, state, image, size, cpus, memory, disk, accelerator, isolated,
        noEnv, access, networks, egress, subdomain, hostedDomain, hasSavedMemory, labels, createdAt,
        lastActivityAt, idleStopMinutes]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        name: {type: string}
        owner: {type: string}
        host: {type: string, description: The name of the host that has it}
        state:
          type: string
          enum: [starting, running, suspended, stopping, stopped, failed, unreachable]
          description: >-
            Only a list has unreachable: its host does not answer, and the other fields are as last
            known
        lastState:
          type: string
          enum: [starting, running, suspended, stopping, stopped, failed]
          description: Of one that is unreachable
        reason:
          type: string
          description: >-
            Why it failed, or why it stopped: user, idle, memory, deadline, budget, host, guest,
            move or host_lost. With memory, which a stopping or suspended one can have too, the
            host was short of it, and any use wakes the sandbox. A suspended one with disk runs on
            when the host's disk has room
        image: {type: string}
        size: {type: string}
        cpus: {type: integer}
        memory: {type: integer}
        disk: {type: integer}
        diskUsed: {type: integer, description: Not in lists}
        accelerator: {type: string}
        machine: {type: string, description: The id of its virtual machine}
        isolated: {type: boolean}
        noEnv: {type: boolean}
        access: {type: string, enum: [self, owner]}
        address: {type: string}
        address6: {type: string}
        networks: {type: array, items: {type: string}}
        egress: {type: string, enum: [open, none, allow]}
        allow: {type: array, items: {type: string}}
        subdomain: {type: string}
        hostedDomain:
          type: string
          description: A port's URL is https://SUBDOMAIN-PORT.HOSTEDDOMAIN
        hostKey: {type: string, description: The public key of its sshd}
        hasSavedMemory: {type: boolean}
        labels: {$ref: '#/components/schemas/Strings'}
        createdAt: {$ref: '#/components/schemas/Time'}
        lastActivityAt: {$ref: '#/components/schemas/Time'}
        idleStopMinutes: {type: number}
        expiresAt: {$ref: '#/components/schemas/Time', description: When it will be stopped}
        deleteAt: {$ref: '#/components/schemas/Time'}
        ttlDropsMemory: {type: boolean}
        autoResumeSeconds: {type: number}
        retentionSeconds: {type: number}
        memoryRestored: {type: boolean, description: Of the last resume}
        resumeReason:
          enum: [null, cpu_mismatch, resized, no_memory_snapshot, restore_failed, host_lost]
        copy:
          type: object
          description: Its copy in the cluster's S3 store, if it has one
          required: [time, current]
          properties:
            time: {$ref: '#/components/schemas/Time', description: When its disk was copied}
            current: {type: boolean, description: Nothing has changed since}
          additionalProperties: false
        lineage:
          type: array
          items:
            type: object
            required: [kind, id, name]
            properties:
              kind: {type: string}
              id: {type: string}
              name: {type: string}
            additionalProperties: false
          description: What it descends from, nearest first. Not in lists
        secrets:
          type: array
          items: {type: string}
          description: Those granted to it. Not in lists
        volumes:
          type: array
          items: {$ref: '#/components/schemas/VolumeMount'}
          description: Not in lists
        lacksVolumes:
          type: boolean
          description: Present if its guest could not mount one of them. Its history has the cause
        pausedMs: {type: number, description: 'For a fork: how long its parent was halted'}
      additionalProperties: false

    HistoryEntry:
      type: object
      required: [id, time, action]
      properties:
        id: {type: integer}
        time: {$ref: '#/components/schemas/Time'}
        action: {type: string}
        command:
          type: array
          items: {type: string}
          description: Only for a caller who may run commands there. Passwords are ***
        truncated: {type: boolean}
        user: {type: string}
        cwd: {type: string}
        detail: {type: string}
        key: {$ref: '#/components/schemas/Id', description: The key that acted}
        guest: {$ref: '#/components/schemas/Id', description: The sandbox that acted}
        requestId: {type: string}
      additionalProperties: false

    SandboxMetrics:
      type: object
      required: [time, state, cpus, cpuSeconds, memory, memoryUsed, disk, diskUsed]
      properties:
        time: {$ref: '#/components/schemas/Time'}
        state: {type: string, enum: [starting, running, suspended, stopping, stopped, failed]}
        cpus: {type: integer}
        cpuSeconds: {type: number, description: Since its virtual machine started}
        memory: {type: integer}
        memoryUsed: {type: integer}
        disk: {type: integer}
        diskUsed: {type: integer}
        samples:
          type: array
          description: >-
            Oldest first: one for each ${SAMPLE_INTERVAL} that it ran. A restart of croft-machined
            loses them
          items:
            type: object
            required: [time, cpus, cpuPercent, memory, memoryUsed, disk, diskUsed]
            properties:
              time: {$ref: '#/components/schemas/Time'}
              cpus: {type: integer}
              cpuPercent: {type: number, description: 'Of all its processors, since the last sample'}
              memory: {type: integer}
              memoryUsed: {type: integer}
              disk: {type: integer}
              diskUsed: {type: integer, description: Measured once a minute}
            additionalProperties: false
      additionalProperties: false
