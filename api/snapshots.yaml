# SPDX-License-Identifier: LGPL-2.1-or-later
# Snapshots, and moving them between hosts and owners.
tags: [{name: snapshots}]

paths:
  /sandboxes/{sandbox}/snapshots:
    post:
      operationId: saveSnapshot
      summary: Save the disk, and perhaps the memory
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/idempotencyKey'}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {type: string}
                memory: {type: boolean, description: Save the memory too}
                labels: {$ref: '#/components/x-fields/labels'}
              additionalProperties: false
      responses:
        '201': {content: {application/json: {schema: {$ref: '#/components/schemas/Snapshot'}}}}
      x-handler: copy
      x-dbus:
        method: Sandbox.Snapshot
        action: manage
        scopes: [manage]
        traits: [restricted, guest, mcp]
        results: {snapshot: {type: 'a{sv}', schema: Snapshot}}

  /snapshots:
    get:
      operationId: listSnapshots
      summary: List snapshots, oldest first
      description: >-
        Labels match only those made by the owner, unless the caller is itself confined to one
        sandbox.
      parameters:
        - {$ref: '#/components/parameters/labels'}
        - {$ref: '#/components/parameters/newestFirst'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [snapshots]
                properties:
                  snapshots: {type: array, items: {$ref: '#/components/schemas/Snapshot'}}
                  next: {$ref: '#/components/schemas/Cursor'}
                additionalProperties: false
      x-handler: long_list
      x-list: snapshots
      x-dbus:
        method: Manager.ListSnapshots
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
        results: {snapshots: {type: 'aa{sv}', schema: Snapshot}}

  /snapshots/import:
    post:
      operationId: importSnapshot
      summary: Make a snapshot from an archive
      description: Memory is kept only if this host or its cluster exported it, or the caller is root.
      parameters:
        - {name: name, in: query, description: In place of the archive's, schema: {type: string}}
      requestBody: {required: true, content: {application/octet-stream: {}}}
      responses:
        '201': {content: {application/json: {schema: {$ref: '#/components/schemas/Snapshot'}}}}
      x-handler: import
      x-dbus:
        method: Manager.ImportSnapshot
        action: manage
        scopes: [manage, exec]
        arguments: {archive: {type: h, description: 'A pipe, socket or file to read from'}}
        results: {snapshot: {type: 'a{sv}', schema: Snapshot}}

  /snapshots/accept:
    post:
      operationId: acceptSnapshot
      summary: Copy a snapshot that was shared
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [code]
              properties:
                code: {type: string, description: The owner of the snapshot gets it by sharing}
                name: {type: string, description: In place of the original's}
              additionalProperties: false
      responses:
        '201': {content: {application/json: {schema: {$ref: '#/components/schemas/Snapshot'}}}}
      x-handler: accept
      x-dbus:
        method: Manager.AcceptSnapshot
        action: manage
        scopes: [manage, exec]
        arguments: {code: {type: s, description: From ShareSnapshot}}
        results: {snapshot: {type: 'a{sv}', schema: Snapshot}}

  /snapshots/{snapshot}:
    get:
      operationId: getSnapshot
      summary: Describe a snapshot
      parameters: [{$ref: '#/components/parameters/snapshot'}]
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Snapshot'}}}}
      x-dbus:
        method: Manager.DescribeSnapshot
        action: view
        scopes: [read]
        traits: [restricted, guest, names-snapshot]
        arguments: {name: {type: s, description: A name or an id}}
        results: {snapshot: {type: 'a{sv}', schema: Snapshot}}

    delete:
      operationId: deleteSnapshot
      summary: Delete a snapshot
      description: What was made from it is unharmed.
      parameters: [{$ref: '#/components/parameters/snapshot'}]
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-dbus:
        method: Manager.DeleteSnapshot
        action: manage
        scopes: [manage]
        traits: [restricted, names-snapshot, mcp]
        arguments: {name: {type: s, description: A name or an id}}

  /snapshots/{snapshot}/export:
    get:
      operationId: exportSnapshot
      summary: Download a snapshot as an archive
      parameters: [{$ref: '#/components/parameters/snapshot'}]
      responses: {'200': {content: {application/octet-stream: {}}}}
      x-handler: export
      x-dbus:
        method: Manager.ExportSnapshot
        description: >-
          Writes a snapshot as one self-contained archive, and returns when all is written.
        action: manage
        scopes: [manage, exec]
        traits: [restricted, names-snapshot]
        arguments:
          name: {type: s, description: A name or an id}
          archive: {type: h, description: 'A pipe, socket or file to write to'}

  /snapshots/{snapshot}/share:
    post:
      operationId: shareSnapshot
      summary: Make a code for another owner
      description: >-
        With the code, another owner can copy a disk-only snapshot. It replaces an earlier one.
      parameters: [{$ref: '#/components/parameters/snapshot'}]
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [code, warning]
                properties:
                  code: {type: string}
                  warning: {type: string}
                additionalProperties: false
      x-dbus:
        method: Manager.ShareSnapshot
        action: manage
        scopes: [manage, exec]
        traits: [restricted, names-snapshot]
        arguments: {name: {type: s, description: A name or an id}}
        results: {share: {type: 'a{sv}', description: code and warning (s)}}

    delete:
      operationId: unshareSnapshot
      summary: Revoke a snapshot's share code
      description: Copies already accepted stay.
      parameters: [{$ref: '#/components/parameters/snapshot'}]
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-dbus:
        method: Manager.UnshareSnapshot
        action: manage
        scopes: [manage]
        traits: [restricted, names-snapshot]
        arguments: {name: {type: s, description: A name or an id}}

components:
  parameters:
    snapshot:
      name: snapshot
      in: path
      required: true
      description: A name or an id
      schema: {type: string}
  schemas:
    Snapshot:
      type: object
      required: [id, name, image, size, egress, createdAt, madeBy, hasMemory, isolated, shared,
        cpus, memory, disk, diskUsed, labels]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        name: {type: string}
        image: {type: string}
        size: {type: string}
        egress: {type: string}
        createdAt: {$ref: '#/components/schemas/Time'}
        host: {type: string, description: 'In a cluster: the host that has it'}
        unreachable:
          type: boolean
          description: 'In a list: its host does not answer, and the rest is as last known'
        madeBy:
          type: string
          enum: [owner, guest, key]
          description: >-
            guest is its sandbox; key is one that is restricted to it, or an MCP client that reaches only
            what it made. The labels of these two choose nothing
        hasMemory: {type: boolean}
        copy:
          type: object
          description: Its copy in the cluster's S3 store, if it has one
          properties:
            time: {type: string, format: date-time, description: When its disk was copied}
            current: {type: boolean, description: Nothing has changed since}
        isolated: {type: boolean}
        shared: {type: boolean}
        cpus: {type: integer}
        memory: {type: integer}
        disk: {type: integer}
        diskUsed: {type: integer}
        labels: {$ref: '#/components/schemas/Strings'}
        sandbox: {$ref: '#/components/schemas/Id', description: Its source}
        memoryDropped: {type: boolean, description: 'For an import: its memory was left out'}
      additionalProperties: false
