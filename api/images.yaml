# SPDX-License-Identifier: LGPL-2.1-or-later
# Images, the builds that make them, and logins to registries.
tags: [{name: images}]

paths:
  /images:
    get:
      operationId: listImages
      summary: List your images and the administrator's, by name
      parameters:
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [images]
                properties:
                  images: {type: array, items: {$ref: '#/components/schemas/Image'}}
                  next: {$ref: '#/components/schemas/Cursor'}
                additionalProperties: false
      x-handler: short_list
      x-list: images
      x-dbus:
        method: Manager.ListImages
        action: view
        scopes: [read]
        traits: [restricted, mcp]
        options: {limit: null, cursor: null}
        results: {images: {type: 'aa{sv}', schema: Image}}

  /images/pull:
    post:
      operationId: pullImage
      summary: Begin to pull an image from a registry
      description: >-
        The answer is a build, which goes on without you. It replaces your image of that name when
        it is ready.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [reference]
              properties:
                reference: {type: string, description: 'As Docker writes it, such as python:3.12'}
                name: {type: string, description: In place of the reference}
                egress: {$ref: '#/components/x-fields/egress'}
                disk: {$ref: '#/components/x-fields/buildDisk'}
                timeoutSeconds: {$ref: '#/components/x-fields/buildTimeoutSeconds'}
              additionalProperties: false
      responses: {'202': {$ref: '#/components/responses/Build'}}
      x-handler: pull
      x-dbus:
        method: Manager.PullImage
        action: manage
        scopes: [manage]
        arguments: {reference: {type: s, description: As Docker writes it}}
        results: {build: {type: 'a{sv}', schema: Build}}

  /images/build:
    post:
      operationId: buildImage
      summary: Begin to build an image from a Dockerfile
      description: >-
        The body is the context: a tar, perhaps compressed, or a Dockerfile alone. The answer comes
        when all of it has arrived. The build goes on without you, and replaces your image of that
        name when it is ready.
      parameters:
        - {name: name, in: query, required: true, description: Of the image, schema: {type: string}}
        - name: file
          in: query
          description: The Dockerfile's path in the context
          schema: {type: string}
        - {name: target, in: query, description: The stage to build, schema: {type: string}}
        - name: buildArgs
          in: query
          description: Values for ARG, as K=V,K=V. A backslash escapes a comma or a backslash
          schema: {type: string, x-type: labels}
        - {name: noCache, in: query, description: Run every step, schema: {type: boolean}}
        - name: egress
          in: query
          description: open, none, or an allowlist with commas between its entries
          schema: {type: string}
        - {name: size, in: query, schema: {$ref: '#/components/x-fields/size'}}
        - {name: cpus, in: query, schema: {$ref: '#/components/x-fields/cpus'}}
        - {name: memory, in: query, schema: {$ref: '#/components/x-fields/memory'}}
        - {name: disk, in: query, schema: {$ref: '#/components/x-fields/buildDisk'}}
        - name: timeoutSeconds
          in: query
          schema: {$ref: '#/components/x-fields/buildTimeoutSeconds'}
      requestBody: {required: true, content: {application/octet-stream: {}}}
      responses: {'202': {$ref: '#/components/responses/Build'}}
      x-handler: import
      x-dbus:
        method: Manager.BuildImage
        action: manage
        scopes: [manage, exec]
        traits: [mcp]
        arguments:
          context:
            type: h
            description: A pipe, a file, or a socket that is shut down for writing but not closed
        options:
          buildArgs: {$ref: '#/components/schemas/Strings', description: Values for ARG}
        results: {build: {type: 'a{sv}', schema: Build}}

  /images/import:
    post:
      operationId: importImage
      summary: Make an image from an archive
      description: >-
        An OCI archive, what docker save or croft-build-image wrote, or a root tarball. It replaces
        your image of that name.
      parameters:
        - {name: name, in: query, required: true, description: Of the image, schema: {type: string}}
      requestBody: {required: true, content: {application/octet-stream: {}}}
      responses: {'201': {$ref: '#/components/responses/Image'}}
      x-handler: import
      x-dbus:
        method: Manager.ImportImage
        action: manage
        scopes: [manage, exec]
        arguments: {archive: {type: h, description: 'A pipe, socket or file to read from'}}
        results: {image: {type: 'a{sv}', schema: Image}}

  /images/{image}:
    get:
      operationId: getImage
      summary: Describe an image
      parameters: [{$ref: '#/components/parameters/image'}]
      responses: {'200': {$ref: '#/components/responses/Image'}}
      x-dbus:
        method: Manager.DescribeImage
        action: view
        scopes: [read]
        traits: [restricted, mcp]
        arguments: {name: {type: s, description: An image's name}}
        results: {image: {type: 'a{sv}', schema: Image}}

    delete:
      operationId: deleteImage
      summary: Delete an image of yours
      description: Its build cache goes too. What was made from it is unharmed.
      parameters: [{$ref: '#/components/parameters/image'}]
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-dbus:
        method: Manager.DeleteImage
        action: manage
        scopes: [manage]
        arguments: {name: {type: s, description: An image's name}}

  /images/{image}/tag:
    post:
      operationId: tagImage
      summary: Give an image another name
      description: It takes no space, and replaces your image of that name.
      parameters: [{$ref: '#/components/parameters/image'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties: {name: {type: string}}
              additionalProperties: false
      responses: {'201': {$ref: '#/components/responses/Image'}}
      x-dbus:
        method: Manager.TagImage
        action: manage
        scopes: [manage]
        arguments: {image: {type: s, description: An image's name}}
        results: {tagged: {type: 'a{sv}', schema: Image}}

  /builds:
    get:
      operationId: listBuilds
      summary: List pulls and builds, oldest first
      parameters:
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [builds]
                properties:
                  builds: {type: array, items: {$ref: '#/components/schemas/Build'}}
                  next: {$ref: '#/components/schemas/Cursor'}
                additionalProperties: false
      x-handler: short_list
      x-list: builds
      x-dbus:
        method: Manager.ListBuilds
        action: manage
        scopes: [manage]
        options: {limit: null, cursor: null}
        results: {builds: {type: 'aa{sv}', schema: Build}}

  /builds/{build}:
    get:
      operationId: getBuild
      summary: Describe a build
      parameters: [{$ref: '#/components/parameters/build'}]
      responses: {'200': {$ref: '#/components/responses/Build'}}
      x-dbus:
        method: Manager.DescribeBuild
        action: manage
        scopes: [manage]
        traits: [mcp]
        arguments: {id: {type: s, description: A build's id}}
        results: {build: {type: 'a{sv}', schema: Build}}

  /builds/{build}/log:
    get:
      operationId: getBuildLog
      summary: Read a build's log, or wait for more of it
      description: >-
        To follow a build, ask again with after set to the last line's number, until done is true.
        An answer has up to ${PAGE_ROWS_MAX} lines.
      parameters:
        - {$ref: '#/components/parameters/build'}
        - name: after
          in: query
          description: Only lines with a higher number. The first is 1
          schema: {type: integer, minimum: 0, maximum: $EVENT_ID_MAX}
        - name: waitSeconds
          in: query
          description: Wait this long for a line, for progress, or for the end
          schema: {$ref: '#/components/schemas/Duration', minimum: 0, maximum: $BUILD_WAIT_MAX}
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/BuildLog'}}}}
      x-dbus:
        method: Manager.GetBuildLog
        action: manage
        scopes: [manage]
        traits: [mcp]
        arguments: {id: {type: s, description: A build's id}}
        results: {log: {type: 'a{sv}', schema: BuildLog}}

  /builds/{build}/cancel:
    post:
      operationId: cancelBuild
      summary: Cancel a build, and wait until it has ended
      description: One that has ended already stays as it is.
      parameters: [{$ref: '#/components/parameters/build'}]
      responses: {'200': {$ref: '#/components/responses/Build'}}
      x-dbus:
        method: Manager.CancelBuild
        action: manage
        scopes: [manage]
        traits: [mcp]
        arguments: {id: {type: s, description: A build's id}}
        results: {build: {type: 'a{sv}', schema: Build}}

  /build-cache:
    delete:
      operationId: clearBuildCache
      summary: Delete what your builds have cached
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-dbus: {method: Manager.ClearBuildCache, action: manage, scopes: [manage]}

  /registries:
    get:
      operationId: listRegistries
      summary: List the registries that you have a login for
      parameters:
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [registries]
                properties:
                  registries: {type: array, items: {$ref: '#/components/schemas/Registry'}}
                  next: {$ref: '#/components/schemas/Cursor'}
                additionalProperties: false
      x-handler: short_list
      x-list: registries
      x-dbus:
        method: Manager.ListRegistries
        action: view
        scopes: [env]
        options: {limit: null, cursor: null}
        results: {registries: {type: 'aa{sv}', schema: Registry}}

  /registries/{registry}:
    put:
      operationId: loginRegistry
      summary: Store a login for a registry
      description: >-
        Your pulls and builds use it. It is first tried by the next of those, and cannot be read
        back.
      parameters: [{$ref: '#/components/parameters/registry'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [username, password]
              properties:
                username: {type: string}
                password: {type: string, writeOnly: true}
              additionalProperties: false
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Registry'}}}}
      x-dbus:
        method: Manager.LoginRegistry
        action: manage
        scopes: [env]
        arguments: {host: {type: s, description: 'A host, perhaps with a port'}}
        results: {registry: {type: 'a{sv}', schema: Registry}}

    delete:
      operationId: logoutRegistry
      summary: Forget the login for a registry
      parameters: [{$ref: '#/components/parameters/registry'}]
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-dbus:
        method: Manager.LogoutRegistry
        action: manage
        scopes: [env]
        arguments: {host: {type: s, description: 'A host, perhaps with a port'}}

x-dbus-methods:
  - method: Manager.ListSharedImages
    summary: List the administrator's images, in a cluster those of every host
    action: administer
    results: {images: {type: 'aa{sv}', description: As for ListImages}}

  - method: Manager.RemoveSharedImage
    summary: Remove one of the administrator's images, in a cluster from every host
    action: administer
    arguments: {name: {type: s, description: The image's name}}

  - method: Manager.PublishImages
    summary: Wait until the cluster has the images that were added to this host's store
    action: administer

components:
  parameters:
    image:
      name: image
      in: path
      required: true
      description: An image's name, with each slash as %2F
      schema: {type: string}
    build: {name: build, in: path, required: true, description: A build's id, schema: {type: string}}
    registry:
      name: registry
      in: path
      required: true
      description: A host, perhaps with a port. Docker Hub is docker.io
      schema: {type: string}
  responses:
    Image:
      description: The image
      content: {application/json: {schema: {$ref: '#/components/schemas/Image'}}}
    Build:
      description: The build
      content: {application/json: {schema: {$ref: '#/components/schemas/Build'}}}
  x-fields:
    buildDisk:
      $ref: '#/components/schemas/Bytes'
      minimum: $DISK_MIN
      maximum: $DISK_MAX
      description: Of the sandbox that does the work; ${BUILD_DISK_DEFAULT} unless given
    buildTimeoutSeconds:
      $ref: '#/components/schemas/Duration'
      minimum: 1
      maximum: $BUILD_TIMEOUT_MAX
      description: Then it fails; ${BUILD_TIMEOUT_DEFAULT} unless given
  schemas:
    Image:
      type: object
      required: [name, id, createdAt, size, diskUsed, own, hasMemory]
      properties:
        name: {type: string}
        id: {type: string, description: The same for names that stand for one image}
        createdAt: {$ref: '#/components/schemas/Time'}
        size: {type: integer, description: The smallest disk that a sandbox of it can have}
        diskUsed: {type: integer, description: With the layers that it shares}
        own: {type: boolean, description: "Yours, and not the administrator's"}
        kind: {type: string, enum: [pull, dockerfile, steps, import], description: How you made it}
        source: {type: string, description: "The reference that was pulled, or E2B's template"}
        digest: {type: string, description: "For a pull, what the reference resolved to"}
        layers: {type: integer}
        entrypoint:
          type: array
          items: {type: string}
          description: Its ENTRYPOINT, and then its CMD
        hasMemory: {type: boolean, description: Its sandboxes start with its programs running}
        cpus: {type: integer, description: In place of the host's default}
        memory: {type: integer, description: In place of the host's default}
        build: {type: string, description: The id of the build that made it}
      additionalProperties: false

    Build:
      type: object
      required: [id, kind, name, state, createdAt]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        kind: {type: string, enum: [pull, dockerfile, steps]}
        name: {type: string, description: Of the image that it makes}
        source: {type: string, description: "The reference that it pulls, or E2B's template"}
        state: {type: string, enum: [waiting, running, ready, failed, cancelled]}
        step: {type: string, description: 'What it is doing, or failed at'}
        done: {type: integer}
        total: {type: integer}
        unit: {type: string, enum: [bytes, steps], description: Of done and total}
        error: {type: string, description: "If it failed or was cancelled: one of the errors' codes"}
        message: {type: string, description: The cause}
        createdAt: {$ref: '#/components/schemas/Time'}
        endedAt: {$ref: '#/components/schemas/Time'}
      additionalProperties: false

    BuildLog:
      type: object
      required: [build, lines, done]
      properties:
        build: {$ref: '#/components/schemas/Build'}
        lines: {type: array, items: {$ref: '#/components/schemas/BuildLine'}}
        done: {type: boolean, description: 'The build has ended, and no line follows these'}
      additionalProperties: false

    BuildLine:
      type: object
      required: [number, time, text]
      properties:
        number: {type: integer}
        time: {$ref: '#/components/schemas/Time'}
        text: {type: string, description: "The build's own output: any text, without a line break"}
      additionalProperties: false

    Registry:
      type: object
      required: [name, username, createdAt]
      properties:
        name: {type: string}
        username: {type: string}
        createdAt: {$ref: '#/components/schemas/Time'}
      additionalProperties: false
