# SPDX-License-Identifier: LGPL-2.1-or-later
# Files and archives in a volume, which need no sandbox.
tags: [{name: volume files}]

paths:
  /volumes/{volume}/files:
    get:
      operationId: readVolumeFile
      summary: Download a file
      parameters:
        - {$ref: '#/components/parameters/volume'}
        - {$ref: '#/components/parameters/volumePath'}
      responses:
        '200':
          content: {application/octet-stream: {}}
          headers:
            Croft-File-Size: {required: true, schema: {type: integer}}
            Croft-File-Mode: {required: true, schema: {type: string}}
      x-handler: file_read

    put:
      operationId: writeVolumeFile
      summary: Replace a file in one step
      description: It makes missing folders. The file is on the host's disk when this answers.
      parameters:
        - {$ref: '#/components/parameters/volume'}
        - {$ref: '#/components/parameters/volumePath'}
        - name: mode
          in: query
          description: Octal. Without it a file keeps the mode that it had
          schema: {type: string, x-type: mode}
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Uploaded'}}}}
      x-handler: file_write

    delete:
      operationId: removeVolumeFile
      summary: Remove a file or a folder
      parameters:
        - {$ref: '#/components/parameters/volume'}
        - {$ref: '#/components/parameters/volumePath'}
        - name: recursive
          in: query
          schema: {type: boolean}
          description: Needed for a folder that is not empty
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-handler: file_remove

  /volumes/{volume}/files/stat:
    get:
      operationId: statVolumeFile
      summary: Describe a file
      parameters:
        - {$ref: '#/components/parameters/volume'}
        - {$ref: '#/components/parameters/volumePath'}
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/FileEntry'}}}}
      x-handler: file_entry
      x-guest-operation: file.stat

  /volumes/{volume}/files/list:
    get:
      operationId: listVolumeFiles
      summary: List a folder, by name
      description: Each folder comes before its contents. Links are not entered.
      parameters:
        - {$ref: '#/components/parameters/volume'}
        - {$ref: '#/components/parameters/volumePath'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
        - name: depth
          in: query
          schema: {type: integer, minimum: 1, maximum: $LIST_DEPTH_MAX, default: 1}
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [entries]
                properties:
                  entries: {type: array, items: {$ref: '#/components/schemas/FileEntry'}}
                  next: {$ref: '#/components/schemas/Cursor'}
                additionalProperties: false
      x-handler: file_list
      x-list: entries

  /volumes/{volume}/files/mkdir:
    post:
      operationId: makeVolumeFolder
      summary: Make a folder and its parents
      parameters: [{$ref: '#/components/parameters/volume'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties:
                path: {$ref: '#/components/x-fields/path'}
              additionalProperties: false
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/FileEntry'}}}}
      x-handler: file_entry
      x-guest-operation: file.mkdir

  /volumes/{volume}/files/move:
    post:
      operationId: moveVolumeFile
      summary: Rename a file or a folder
      parameters: [{$ref: '#/components/parameters/volume'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path, to]
              properties:
                path: {$ref: '#/components/x-fields/path'}
                to:
                  $ref: '#/components/x-fields/path'
                  description: The new path
              additionalProperties: false
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/FileEntry'}}}}
      x-handler: file_entry
      x-guest-operation: file.move

  /volumes/{volume}/archive:
    get:
      operationId: readVolumeArchive
      summary: Download a folder as a tar
      parameters:
        - {$ref: '#/components/parameters/volume'}
        - {$ref: '#/components/parameters/volumePath'}
      responses: {'200': {content: {application/x-tar: {}}}}
      x-handler: archive_read

    put:
      operationId: writeVolumeArchive
      summary: Unpack a tar in a folder
      parameters:
        - {$ref: '#/components/parameters/volume'}
        - {$ref: '#/components/parameters/volumePath'}
      requestBody: {required: true, content: {application/x-tar: {}}}
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Uploaded'}}}}
      x-handler: archive_write

x-dbus-methods:
  - method: Manager.OpenVolumeStream
    summary: Work with a volume's files
    description: The options are the operation's fields.
    action: manage
    scopes: [exec]
    traits: [restricted, derived, mcp]
    arguments:
      name: {type: s, description: A name or an id}
      operation:
        type: s
        description: One of the operations on volumes' files in docs/channel.md
    options:
      path: {$ref: '#/components/x-fields/path'}
      to: {$ref: '#/components/x-fields/path'}
      mode: {type: integer, minimum: 0, maximum: $FILE_MODE_MAX}
      uid: {type: integer, minimum: 0, maximum: 4294967294}
      gid: {type: integer, minimum: 0, maximum: 4294967294}
      size: {type: integer, minimum: 0}
      depth: {type: integer, minimum: 1, maximum: $LIST_DEPTH_MAX}
      recursive: {type: boolean}
      exclusive: {type: boolean}
      noParents: {type: boolean}
    required: [path]
    results: {stream: {type: h, description: As for Exec}}

components:
  parameters:
    volumePath:
      name: path
      in: query
      required: true
      description: Any bytes but NUL, from the volume's root
      schema: {type: string, x-type: filename}
