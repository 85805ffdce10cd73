# SPDX-License-Identifier: LGPL-2.1-or-later
# Files and archives in a sandbox.
tags: [{name: files}]

paths:
  /sandboxes/{sandbox}/files:
    get:
      operationId: readFile
      summary: Download a file
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/path'}
        - {$ref: '#/components/parameters/user'}
      responses:
        '200':
          content: {application/octet-stream: {}}
          headers:
            Croft-File-Size: {required: true, schema: {type: integer}}
            Croft-File-Mode: {required: true, schema: {type: string}}
      x-handler: file_read

    put:
      operationId: writeFile
      summary: Replace a file in one step
      description: >-
        It writes into a file that the user may write but not replace, and makes missing folders.
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/path'}
        - {$ref: '#/components/parameters/user'}
        - name: mode
          in: query
          description: Octal. Without it a file keeps the mode that it had
          schema: {type: string, x-type: mode}
        - name: ifVersion
          in: query
          description: >-
            From stat. If the file has changed since, or is locked, the error is wrong_state
          schema: {type: string}
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Uploaded'}}}}
      x-handler: file_write

    delete:
      operationId: removeFile
      summary: Remove a file or a folder
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/path'}
        - {$ref: '#/components/parameters/user'}
        - name: recursive
          in: query
          schema: {type: boolean}
          description: Needed for a folder that is not empty
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-handler: file_remove

  /sandboxes/{sandbox}/files/stat:
    get:
      operationId: statFile
      summary: Describe a file
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/path'}
        - {$ref: '#/components/parameters/user'}
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/FileEntry'}}}}
      x-handler: file_entry
      x-guest-operation: file.stat

  /sandboxes/{sandbox}/files/list:
    get:
      operationId: listFiles
      summary: List a folder, by name
      description: Each folder comes before its contents. Links are not entered.
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/path'}
        - {$ref: '#/components/parameters/user'}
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

  /sandboxes/{sandbox}/files/mkdir:
    post:
      operationId: makeFolder
      summary: Make a folder and its parents
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties:
                path: {$ref: '#/components/x-fields/path'}
                user: {$ref: '#/components/x-fields/user'}
              additionalProperties: false
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/FileEntry'}}}}
      x-handler: file_entry
      x-guest-operation: file.mkdir

  /sandboxes/{sandbox}/files/move:
    post:
      operationId: moveFile
      summary: Rename a file or a folder
      parameters: [{$ref: '#/components/parameters/sandbox'}]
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
                  description: The new path, on the same filesystem
                user: {$ref: '#/components/x-fields/user'}
              additionalProperties: false
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/FileEntry'}}}}
      x-handler: file_entry
      x-guest-operation: file.move

  /sandboxes/{sandbox}/files/watch:
    get:
      operationId: watchFiles
      summary: Follow the changes in a folder
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/path'}
        - {$ref: '#/components/parameters/user'}
        - {name: recursive, in: query, schema: {type: boolean}}
      responses:
        '200':
          content:
            text/event-stream:
              schema:
                type: object
                required: [data]
                properties:
                  event: {type: string, enum: [error]}
                  data: {type: string, contentMediaType: application/json}
                description: Each is {event, name}; event is create, write, remove, rename or chmod
      x-handler: file_watch

  /sandboxes/{sandbox}/archive:
    get:
      operationId: readArchive
      summary: Download a folder as a tar
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/path'}
        - {$ref: '#/components/parameters/user'}
      responses: {'200': {content: {application/x-tar: {}}}}
      x-handler: archive_read

    put:
      operationId: writeArchive
      summary: Unpack a tar in a folder
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/path'}
        - {$ref: '#/components/parameters/user'}
      requestBody: {required: true, content: {application/x-tar: {}}}
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Uploaded'}}}}
      x-handler: archive_write

x-dbus-methods:
  - method: Sandbox.OpenStream
    summary: Work with detached commands and with files
    description: >-
      Where use would not wake the sandbox, its files are read from its disk. The options are the
      operation's fields.
    action: manage
    scopes: [exec]
    traits: [restricted, acts-as-guest, derived, mcp]
    arguments:
      operation:
        type: s
        description: One of the process, file and archive operations of docs/channel.md
    options:
      path: {$ref: '#/components/x-fields/path'}
      to: {$ref: '#/components/x-fields/path'}
      user: {$ref: '#/components/x-fields/user'}
      errand: {type: string}
      ifVersion: {type: string}
      pid: {type: integer, minimum: 1, maximum: 2147483647}
      offset: {type: integer, minimum: 0}
      signal: {type: integer, minimum: 1, maximum: $SIGNAL_MAX}
      mode: {type: integer, minimum: 0, maximum: $FILE_MODE_MAX}
      size: {type: integer, minimum: 0}
      depth: {type: integer, minimum: 1, maximum: 2147483647}
      rows: {$ref: '#/components/x-fields/terminalSide'}
      columns: {$ref: '#/components/x-fields/terminalSide'}
      privileged: {type: boolean, description: "With root's rights, though user owns what is made"}
      recursive: {type: boolean}
      close: {type: boolean}
      entries: {type: boolean}
      localOnly: {type: boolean}
      watcher: {type: string}
      metadata: {type: string}
    results: {stream: {type: h, description: As for Exec}}

  - method: Manager.CheckSignature
    summary: Find the access token that signed a request, for a gateway
    description: >-
      A signature is v1_ and the unpadded base64 SHA-256 of before, a key from DeriveKey, and after.
      It fails with Unauthorized if no such key fits.
    action: gateway
    arguments: {signature: {type: s, description: As the client sent it}}
    options:
      before: {type: string}
      after: {type: string}
      sandbox:
        type: string
        description: An id. Without it, those that run or that use would wake are tried
    required: [before]
    results: {token: {type: 'a{sv}', description: 'key, sandbox (s)'}}

components:
  x-fields:
    path: {type: string, x-type: filename, x-query: true}
  parameters:
    path:
      name: path
      in: query
      required: true
      description: >-
        Any bytes but NUL; a relative one starts where commands do, and ~ is the user's home
      schema: {type: string, x-type: filename}
    user:
      name: user
      in: query
      schema: {type: string}
      description: The image's default user unless given
  schemas:
    FileEntry:
      type: object
      required: [type, size, mode, modifiedAt]
      properties:
        name: {type: string}
        nameBase64:
          type: string
          contentEncoding: base64
          description: The exact bytes, if name is not UTF-8
        path: {type: string, description: Absolute}
        pathBase64: {type: string, contentEncoding: base64, description: The same for path}
        type: {type: string, enum: [file, directory, other]}
        size: {type: [integer, 'null']}
        mode: {type: string, pattern: '^[0-7]{4}$'}
        modifiedAt: {type: [string, 'null'], format: date-time}
        owner: {type: string}
        group: {type: string}
        target: {type: string, description: For a symbolic link}
        targetBase64: {type: string, contentEncoding: base64, description: The same for target}
        version: {type: string, description: 'For stat: what ifVersion takes'}
        existed: {type: boolean, description: For mkdir}
      additionalProperties: false

    Uploaded:
      type: object
      required: [ok, size]
      properties:
        ok: {const: true}
        size: {type: integer}
      additionalProperties: false
