# SPDX-License-Identifier: LGPL-2.1-or-later
# Builds of the kind "steps", which are E2B's templates. They have no REST routes.
x-dbus-methods:
  - method: Manager.PrepareSteps
    summary: Record a build of the kind steps, which waits for StartSteps
    description: >-
      It fails unless it is started within an hour. It replaces only images that were
      built for the same template.
    action: manage
    scopes: [manage, exec]
    arguments: {template: {type: s, description: An image's name without a tag}}
    options:
      names:
        type: array
        items: {type: string}
        description: >-
          Of the image that it makes, up to ${STEPS_NAMES_MAX}: each is the template's, perhaps with
          a tag
      cpus: {$ref: '#/components/x-fields/cpus'}
      memory: {$ref: '#/components/x-fields/memory'}
    required: [names]
    results: {build: {type: 'a{sv}', schema: Build}}

  - method: Manager.StartSteps
    summary: Give a prepared build its steps, and start it
    description: >-
      With neither image nor reference, the steps begin from the host's default image. With a start
      or a ready command, the image keeps its memory.
    action: manage
    scopes: [manage, exec]
    arguments:
      id: {type: s, description: A build's id}
      steps:
        type: a(sassb)
        description: >-
          Up to ${STEPS_MAX}. Each has its type (RUN, COPY, ENV, WORKDIR or USER), its arguments,
          for COPY the hash of an upload, and whether it and all later ones run despite the cache
    options:
      image: {type: string, description: 'Begin from this image, with its folder and start command'}
      reference:
        type: string
        description: 'Begin from this image, which is pulled unless the host has it'
      username: {type: string, description: For that pull alone}
      password: {type: string, description: For that pull alone}
      noCache: {type: boolean, description: 'Pull again, and run every step'}
      startCommand: {type: string, description: Runs detached after the last step}
      readyCommand:
        type: string
        description: 'Is run until it succeeds, for up to ${STEPS_READY_MAX}'
    results: {build: {type: 'a{sv}', schema: Build}}

  - method: Manager.SignUpload
    summary: Make a token with which the files of a COPY step can be uploaded
    description: It lasts for ${UPLOAD_TOKEN_LIFE}, and no longer than the caller's key.
    action: manage
    scopes: [manage, exec]
    arguments: {hash: {type: s, description: 64 hexadecimal digits that stand for those files}}
    results:
      upload: {type: 'a{sv}', description: 'token (s); present (b), if you have those files already'}

  - method: Manager.DescribeUpload
    summary: Check an upload's token, for a gateway
    action: gateway
    arguments: {token: {type: s, description: From SignUpload}}
    results: {upload: {type: 'a{sv}', description: owner (s)}}

  - method: Manager.OpenUpload
    summary: Take the files of a COPY step, for a gateway
    description: They join the owner's build cache, and replace any that have the same hash.
    action: gateway
    arguments: {token: {type: s, description: From SignUpload}}
    results:
      stream:
        type: h
        description: >-
          It takes a tar of up to ${BUILD_CONTEXT_BYTES_MAX} as the guest's operation file.write
          takes a file
