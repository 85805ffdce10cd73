# SPDX-License-Identifier: LGPL-2.1-or-later
# Volumes, and attaching them to sandboxes.
tags: [{name: volumes}]

paths:
  /volumes:
    post:
      operationId: createVolume
      summary: Make an empty volume
      description: Its size counts against its owner's storage.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name:
                  type: string
                  description: Up to ${VOLUME_NAME_MAX} letters, digits, dots, dashes and underscores
                size:
                  $ref: '#/components/x-fields/volumeSize'
                  description: ${VOLUME_SIZE_DEFAULT} unless given
              additionalProperties: false
      responses: {'201': {$ref: '#/components/responses/Volume'}}
      x-dbus:
        method: Manager.CreateVolume
        action: manage
        scopes: [manage]
        traits: [mcp]
        options: {forE2b: {type: boolean, description: Let E2B's SDKs list and destroy it}}
        results: {volume: {type: 'a{sv}', schema: Volume}}

    get:
      operationId: listVolumes
      summary: List volumes, by name
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [volumes]
                properties:
                  volumes: {type: array, items: {$ref: '#/components/schemas/Volume'}}
                additionalProperties: false
      x-list: volumes
      x-dbus:
        method: Manager.ListVolumes
        action: view
        scopes: [read]
        traits: [mcp]
        results: {volumes: {type: 'aa{sv}', schema: Volume}}

  /volumes/{volume}:
    get:
      operationId: getVolume
      summary: Describe a volume
      parameters: [{$ref: '#/components/parameters/volume'}]
      responses: {'200': {$ref: '#/components/responses/Volume'}}
      x-dbus:
        method: Manager.GetVolume
        action: view
        scopes: [read]
        traits: [mcp]
        arguments: {name: {type: s, description: A name or an id}}
        results: {volume: {type: 'a{sv}', schema: Volume}}

    patch:
      operationId: resizeVolume
      summary: Change a volume's size
      description: It holds at once, also in the sandboxes that have the volume.
      parameters: [{$ref: '#/components/parameters/volume'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [size]
              properties:
                size:
                  $ref: '#/components/x-fields/volumeSize'
                  description: At least what it holds
              additionalProperties: false
      responses: {'200': {$ref: '#/components/responses/Volume'}}
      x-dbus:
        method: Manager.ResizeVolume
        action: manage
        scopes: [manage]
        traits: [mcp]
        arguments: {name: {type: s, description: A name or an id}}
        results: {volume: {type: 'a{sv}', schema: Volume}}

    delete:
      operationId: deleteVolume
      summary: Delete a volume with its files
      description: While any sandbox has it, even a stopped one, the error is wrong_state.
      parameters: [{$ref: '#/components/parameters/volume'}]
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-dbus:
        method: Manager.DeleteVolume
        action: manage
        scopes: [manage]
        traits: [mcp]
        arguments: {name: {type: s, description: A name or an id}}

  /sandboxes/{sandbox}/volumes/{volume}:
    put:
      operationId: attachVolume
      summary: Give a sandbox a volume
      description: It does not wake the sandbox.
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/volume'}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties:
                path: {type: string, description: Absolute. The folder is made if it is missing}
                readOnly: {type: boolean, description: The host then refuses every change}
              additionalProperties: false
      responses: {'200': {$ref: '#/components/responses/Sandbox'}}
      x-handler: grant
      x-dbus:
        method: Sandbox.AttachVolume
        action: manage
        scopes: [manage]
        traits: [mcp]
        options: {name: {type: string, description: The volume's name or id}}
        required: [name]
        results: {sandbox: {type: 'a{sv}', schema: Sandbox}}

    delete:
      operationId: detachVolume
      summary: Take a volume from a sandbox
      description: Its processes get errors from the files that they still have open.
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/volume'}
      responses: {'200': {$ref: '#/components/responses/Sandbox'}}
      x-handler: grant
      x-dbus:
        method: Sandbox.DetachVolume
        action: manage
        scopes: [manage]
        traits: [mcp]
        options: {name: {type: string, description: The volume's name or id}}
        required: [name]
        results: {sandbox: {type: 'a{sv}', schema: Sandbox}}

x-dbus-methods:
  - method: Manager.DeriveVolumeKey
    summary: Make a key that can only use this volume's files
    description: It is not stored, is the same each time, and lasts as long as the caller's key.
    action: manage
    scopes: [read]
    arguments: {name: {type: s, description: A name or an id}}
    results: {key: {type: 'a{sv}', description: "key (s), and the volume's id (s) and name (s)"}}

components:
  x-fields:
    volumeSize:
      $ref: '#/components/schemas/Bytes'
      minimum: $VOLUME_SIZE_MIN
      maximum: $VOLUME_SIZE_MAX
  parameters:
    volume:
      name: volume
      in: path
      required: true
      description: A name or an id
      schema: {type: string}
  responses:
    Volume:
      description: The volume
      content: {application/json: {schema: {$ref: '#/components/schemas/Volume'}}}
  schemas:
    Volume:
      type: object
      required: [id, name, size, createdAt]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        name: {type: string}
        size: {type: integer}
        used: {type: integer, description: Not in lists}
        createdAt: {$ref: '#/components/schemas/Time'}
        forE2b: {type: boolean, description: It was made through E2B's SDK}
        host: {type: string, description: 'In a cluster: the host that has it'}
        unreachable:
          type: boolean
          description: 'In a list: its host does not answer, and the rest is as last known'
        sandboxes:
          type: array
          items: {$ref: '#/components/schemas/VolumeAttachment'}
          description: Those that have it. Not in lists
      additionalProperties: false

    VolumeAttachment:
      type: object
      required: [id, name, path, readOnly]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        name: {type: string}
        path: {type: string}
        readOnly: {type: boolean}
      additionalProperties: false

    VolumeMount:
      type: object
      required: [name, path, readOnly]
      properties:
        name: {type: string, description: The volume's}
        path: {type: string}
        readOnly: {type: boolean}
      additionalProperties: false
