# SPDX-License-Identifier: LGPL-2.1-or-later
# Commands, attached and detached.
tags: [{name: commands}]

paths:
  /sandboxes/{sandbox}/exec:
    post:
      operationId: exec
      summary: Run a command
      description: >-
        Without an Idempotency-Key the command is killed if the client leaves. With one it goes on,
        and a retry gets its result.
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/idempotencyKey'}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [command]
              properties:
                command: {$ref: '#/components/x-fields/command'}
                commandEncoding: {$ref: '#/components/x-fields/commandEncoding'}
                user: {$ref: '#/components/x-fields/user'}
                cwd: {$ref: '#/components/x-fields/cwd'}
                env: {$ref: '#/components/x-fields/env'}
                timeoutSeconds: {$ref: '#/components/x-fields/timeoutSeconds'}
                terminal: {$ref: '#/components/x-fields/terminal'}
                rows: {$ref: '#/components/x-fields/terminalSide'}
                columns: {$ref: '#/components/x-fields/terminalSide'}
                stdin: {type: string, description: All of its input; it has none otherwise}
                stdinEncoding: {type: string, enum: [utf8, base64]}
                encoding:
                  type: string
                  enum: [utf8, base64]
                  description: Of stdout and stderr in the answer
                detach:
                  type: boolean
                  description: >-
                    Answer with the pid at once. The output and the status, also of a command that
                    cannot start, stay in the sandbox
                keepStdin: {type: boolean, description: 'With detach: take input later'}
                tag:
                  type: string
                  description: >-
                    With detach: a note of up to ${TAG_BYTES_MAX} bytes by which to find it
              additionalProperties: false
      responses:
        '200':
          content:
            application/json:
              schema:
                oneOf:
                  - {$ref: '#/components/schemas/ExecResult'}
                  - type: object
                    description: With detach
                    required: [pid]
                    properties: {pid: {type: integer}}
                    additionalProperties: false
      x-handler: exec
      x-dbus:
        method: Sandbox.Exec
        description: Starts a command.
        action: manage
        scopes: [exec]
        traits: [restricted, acts-as-guest, derived, mcp]
        arguments:
          argv:
            type: aay
            description: The exact argument list. Each is a byte string that ends with its only NUL
        options:
          command: null
          commandEncoding: null
          stdin: null
          stdinEncoding: null
          encoding: null
          idempotencyKey: null
          shell: {type: boolean, description: argv is one shell command}
          noStdin: {$ref: '#/components/x-fields/noStdin'}
          follow: {type: boolean, description: 'With detach: also send its output on the stream'}
          spareChildren: {type: boolean, description: The timeout kills only its first process}
          errand:
            type: string
            description: >-
              From BeginExec: the name under which the guest keeps an idempotent command
        results:
          stream:
            type: h
            description: >-
              A socket that speaks the records of docs/channel.md. The request is already sent

    get:
      operationId: execSession
      summary: Run a command over a WebSocket
      description: >-
        The client sends the command as JSON, with the fields of POST up to columns, and noStdin;
        then binary input, and {"type": "eof" | "signal" | "resize"}. The gateway sends {"type":
        "started"}, binary output after the byte 1 (stdout) or 2 (stderr), and last {"type": "exit"
        | "error"}.
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      responses: {'101': {}}
      x-handler: exec_websocket
      x-first-message:
        command: {$ref: '#/components/x-fields/command'}
        commandEncoding: {$ref: '#/components/x-fields/commandEncoding'}
        user: {$ref: '#/components/x-fields/user'}
        cwd: {$ref: '#/components/x-fields/cwd'}
        env: {$ref: '#/components/x-fields/env'}
        timeoutSeconds: {$ref: '#/components/x-fields/timeoutSeconds'}
        terminal: {$ref: '#/components/x-fields/terminal'}
        rows: {$ref: '#/components/x-fields/terminalSide'}
        columns: {$ref: '#/components/x-fields/terminalSide'}
        noStdin: {$ref: '#/components/x-fields/noStdin'}

  /sandboxes/{sandbox}/processes:
    get:
      operationId: listProcesses
      summary: List detached commands, oldest first
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [processes]
                properties:
                  processes: {type: array, items: {$ref: '#/components/schemas/Process'}}
                  next: {$ref: '#/components/schemas/Cursor'}
                additionalProperties: false
      x-handler: process_list
      x-list: processes

  /sandboxes/{sandbox}/processes/{pid}:
    get:
      operationId: getProcess
      summary: Describe a detached command
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/pid'}
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Process'}}}}
      x-handler: process_status

    delete:
      operationId: signalProcess
      summary: Send a signal
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/pid'}
        - name: signal
          in: query
          description: A name or a number
          schema: {type: string, default: TERM}
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-handler: process_kill

  /sandboxes/{sandbox}/processes/{pid}/output:
    get:
      operationId: followProcess
      summary: Follow the output until the command ends
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/pid'}
        - {$ref: '#/components/parameters/lastEventId'}
        - name: offset
          in: query
          description: In bytes, over both streams
          schema: {type: integer, minimum: 0}
        - {name: encoding, in: query, schema: {type: string, enum: [utf8, base64]}}
      responses:
        '200':
          content:
            text/event-stream:
              schema:
                type: object
                required: [event, data]
                properties:
                  event: {type: string, enum: [stdout, stderr, exit, error]}
                  id: {type: string}
                  data: {type: string, contentMediaType: application/json}
                description: >-
                  The events stdout and stderr, each {offset, data}, and last exit or error. An
                  event's id is the offset at which its bytes end
      x-handler: process_output

  /sandboxes/{sandbox}/processes/{pid}/input:
    post:
      operationId: feedProcess
      summary: Write to a command that has keepStdin or a terminal
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/pid'}
        - {name: close, in: query, description: Then end its input, schema: {type: boolean}}
      requestBody: {content: {application/octet-stream: {}}}
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-handler: process_input

  /sandboxes/{sandbox}/processes/{pid}/resize:
    post:
      operationId: resizeProcess
      summary: Resize a command's terminal
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/pid'}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [rows, columns]
              properties:
                rows: {$ref: '#/components/x-fields/terminalSide', minimum: 1}
                columns: {$ref: '#/components/x-fields/terminalSide', minimum: 1}
              additionalProperties: false
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-handler: process_resize

x-dbus-methods:
  - method: Sandbox.Run
    summary: Run a command and wait for it
    description: >-
      One that writes more than ${RUN_BYTES_MAX} is killed, and the call fails with TooLarge.
    action: manage
    scopes: [exec]
    traits: [restricted, acts-as-guest, derived]
    arguments: {argv: {type: as, description: The exact argument list}}
    options:
      user: {$ref: '#/components/x-fields/user'}
      cwd: {$ref: '#/components/x-fields/cwd'}
      env: {$ref: '#/components/x-fields/env'}
      timeoutSeconds: {$ref: '#/components/x-fields/timeoutSeconds'}
      stdin: {type: string, x-type: data, description: 'Up to ${RUN_BYTES_MAX}'}
    results:
      status:
        type: i
        description: >-
          The exit code; 128+N for a signal, 126 or 127 if it cannot start, 124 on timeout
      stdout: {type: ay, description: Its standard output}
      stderr: {type: ay, description: Its standard error}

  - method: Fleet.BeginExec
    summary: Claim the one run of an idempotent command
    description: >-
      After run, the caller starts it with Exec and then calls FinishExec. After pending, another
      claim is running it: ask again. If that one's holder has left the bus the answer is rejoin:
      the caller does not start the command, but gets its outcome from the guest and calls
      FinishExec. The same claim may be made twice.
    action: manage
    scopes: [exec]
    traits: [restricted, derived]
    arguments:
      sandbox:
        type: s
        description: A name or an id, also of a deleted sandbox if the key was used on it
      request:
        type: a{sv}
        description: Whatever tells this command from another. Only a hash of it is kept
    options:
      idempotencyKey: {type: string}
      claim: {type: string, description: '32 random hexadecimal digits, new for each attempt'}
    required: [idempotencyKey, claim]
    results:
      answer:
        type: a{sv}
        description: >-
          state (s): run, rejoin, pending or done. With the first two, sandbox (s), its id, and
          errand (s), the first claim. With done, result (a{sv}), as FinishExec was given it

  - method: Fleet.FinishExec
    summary: Keep an idempotent command's result
    description: >-
      An owner who has ${IDEMPOTENCY_OUTPUT_BYTES_MAX} of results kept loses stdout and stderr of
      further ones, which get truncated (b), and so does a result whose sandbox is deleted. It needs
      no caller, and does nothing the second time.
    action: gateway
    arguments:
      claim: {type: s, description: 'As given to BeginExec, on the same connection to the bus'}
      result:
        type: a{sv}
        description: >-
          Any fields, in up to ${CLAIM_RESULT_BYTES_MAX}. An empty one gives the claim up; after run
          it says that the command never started, and frees the key

components:
  x-fields:
    command:
      description: A string for the shell, or an array that is the exact argument list
      oneOf: [{type: string}, {type: array, items: {type: string}, minItems: 1}]
    commandEncoding: {type: string, enum: [utf8, base64], description: Of each word of command}
    user: {type: string, description: The image's default user unless given}
    cwd: {type: string, x-type: filename, description: The image's default folder unless given}
    env: {$ref: '#/components/schemas/Strings', description: Environment variables}
    timeoutSeconds:
      $ref: '#/components/schemas/Duration'
      minimum: 0
      maximum: $COMMAND_TIMEOUT_MAX
      description: Then it is killed, with everything that it started
    terminal:
      type: boolean
      description: Give it a terminal, so that both streams come as stdout
    terminalSide: {type: integer, minimum: 0, maximum: 65535, x-query: true}
    noStdin: {type: boolean, description: It has no input}
  parameters: {pid: {name: pid, in: path, required: true, schema: {type: integer, minimum: 1}}}
  schemas:
    ExecResult:
      type: object
      required: [exitCode, signal, timedOut, outOfMemory, stdout, stderr, encoding, truncated]
      properties:
        exitCode:
          type: integer
          description: 128+N for a signal, 124 on timeout, 126 or 127 if it could not start
        signal: {type: [integer, 'null']}
        timedOut: {type: boolean}
        outOfMemory: {type: boolean}
        stdout: {type: string}
        stderr: {type: string}
        stdoutBase64:
          type: string
          contentEncoding: base64
          description: The exact bytes, if stdout is not UTF-8
        stderrBase64: {type: string, contentEncoding: base64, description: The same for stderr}
        encoding: {type: string, enum: [utf8, base64]}
        truncated:
          type: boolean
          description: A stream passed ${COMMAND_OUTPUT_MAX}, and its end was dropped
      additionalProperties: false

    Process:
      type: object
      required: [pid, running, command, terminal, startedAt, outputBytes, exitCode, signal,
        timedOut, outOfMemory]
      properties:
        pid: {type: [integer, 'null']}
        running: {type: boolean}
        command: {type: array, items: {type: string}}
        tag: {type: string}
        terminal: {type: boolean}
        startedAt: {type: [string, 'null'], format: date-time}
        outputBytes: {type: [integer, 'null']}
        exitCode:
          type: [integer, 'null']
          description: >-
            128+N for a signal, 124 on timeout, 126 or 127 if it could not start; null while it runs
        signal: {type: [integer, 'null']}
        timedOut: {type: boolean}
        outOfMemory: {type: boolean}
      additionalProperties: false
