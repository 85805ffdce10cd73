# SPDX-License-Identifier: LGPL-2.1-or-later
# The interpreter: cells, and the contexts that keep their state.
tags: [{name: code}]

paths:
  /sandboxes/{sandbox}/code:
    post:
      operationId: runCode
      summary: Run code in a context that keeps its state
      description: >-
        An exception, a timeout and a kernel's death are a 200 with error. The cell is interrupted
        if the client leaves. An image that lacks the language gives wrong_state, with what to
        install.
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [code]
              properties:
                code: {$ref: '#/components/x-fields/code'}
                language: {$ref: '#/components/x-fields/language'}
                context: {$ref: '#/components/x-fields/context'}
                env: {$ref: '#/components/x-fields/cellEnv'}
                timeoutSeconds: {$ref: '#/components/x-fields/cellTimeoutSeconds'}
              additionalProperties: false
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Execution'}}}}
      x-handler: code_run
      x-dbus:
        method: Sandbox.RunCode
        description: Each stream, and the results, are cut at ${RUN_BYTES_MAX}.
        action: manage
        scopes: [exec]
        traits: [restricted, acts-as-guest, derived]
        results:
          execution:
            type: a{sv}
            description: >-
              REST's Execution. Without an error there is no such member, a result's json, data,
              chart and extra are JSON text, and text that holds a NUL is of type ay

  /sandboxes/{sandbox}/code/stream:
    post:
      operationId: streamCode
      summary: Run code, and follow its output
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [code]
              properties:
                code: {$ref: '#/components/x-fields/code'}
                language: {$ref: '#/components/x-fields/language'}
                context: {$ref: '#/components/x-fields/context'}
                env: {$ref: '#/components/x-fields/cellEnv'}
                timeoutSeconds: {$ref: '#/components/x-fields/cellTimeoutSeconds'}
              additionalProperties: false
      responses:
        '200':
          content:
            text/event-stream:
              schema:
                type: object
                required: [event, data]
                properties:
                  event: {type: string, enum: [stdout, stderr, result, end, error]}
                  data: {type: string, contentMediaType: application/json}
                description: >-
                  The events stdout and stderr, each {data}; result, a CodeResult; and last end, an
                  Execution without stdout, stderr and results, or error if the call itself failed
      x-handler: code_stream
      x-dbus:
        method: Sandbox.StartCode
        action: manage
        scopes: [exec]
        traits: [restricted, acts-as-guest, derived, mcp]
        options:
          existing: {type: boolean, description: Fail if there is no context of that name}
        results:
          stream:
            type: h
            description: A socket with the interpreter's messages, as in docs/channel.md

  /sandboxes/{sandbox}/contexts:
    get:
      operationId: listContexts
      summary: List the interpreter's contexts, oldest first
      description: python, javascript and bash are there from the start, if the image has them.
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [contexts]
                properties:
                  contexts: {type: array, items: {$ref: '#/components/schemas/CodeContext'}}
                additionalProperties: false
      x-list: contexts
      x-dbus:
        method: Sandbox.ListContexts
        action: manage
        scopes: [exec]
        traits: [restricted, acts-as-guest, derived, mcp]
        results: {contexts: {type: 'aa{sv}', schema: CodeContext}}

    post:
      operationId: createContext
      summary: Make a context, and start its kernel
      description: A cell also makes the context that it names. This can choose its folder.
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                name: {$ref: '#/components/x-fields/context', description: A random one unless given}
                language: {$ref: '#/components/x-fields/language', description: python unless given}
                cwd:
                  type: string
                  description: The image's default folder unless given. It is made if it is missing
              additionalProperties: false
      responses:
        '201': {content: {application/json: {schema: {$ref: '#/components/schemas/CodeContext'}}}}
      x-dbus:
        method: Sandbox.CreateContext
        action: manage
        scopes: [exec]
        traits: [restricted, acts-as-guest, derived, mcp]
        results: {context: {type: 'a{sv}', schema: CodeContext}}

  /sandboxes/{sandbox}/contexts/{context}:
    delete:
      operationId: deleteContext
      summary: End a context's kernel, and forget it
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/context'}
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-handler: context
      x-dbus:
        method: Sandbox.DeleteContext
        action: manage
        scopes: [exec]
        traits: [restricted, acts-as-guest, derived, mcp]
        arguments: {context: {type: s, description: Its name}}

  /sandboxes/{sandbox}/contexts/{context}/restart:
    post:
      operationId: restartContext
      summary: Give a context a new kernel, without the old one's state
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {$ref: '#/components/parameters/context'}
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/CodeContext'}}}}
      x-handler: context
      x-dbus:
        method: Sandbox.RestartContext
        action: manage
        scopes: [exec]
        traits: [restricted, acts-as-guest, derived, mcp]
        arguments: {name: {type: s, description: The context's name}}
        results: {context: {type: 'a{sv}', schema: CodeContext}}

components:
  x-fields:
    code: {type: string, description: 'The cell, of up to ${CODE_BYTES_MAX}'}
    language:
      type: string
      description: >-
        python, javascript, typescript, bash, or that of another Jupyter kernel in the image. Unless
        given it is the context's, or python
    context:
      type: string
      description: >-
        Up to ${CODE_NAME_MAX} letters, digits, dots, dashes and underscores. It is made at its first
        use. Unless given it is the language's name
    cellEnv: {$ref: '#/components/schemas/Strings', description: Variables for this cell alone}
    cellTimeoutSeconds:
      $ref: '#/components/schemas/Duration'
      minimum: 0
      maximum: $COMMAND_TIMEOUT_MAX
      description: Then the cell is interrupted, and the context keeps its state
  parameters: {context: {name: context, in: path, required: true, schema: {type: string}}}
  schemas:
    Execution:
      type: object
      required: [stdout, stderr, results, error, context, executionCount, timedOut, restarted,
        truncated]
      properties:
        stdout: {type: string}
        stderr: {type: string}
        results: {type: array, items: {$ref: '#/components/schemas/CodeResult'}}
        error: {oneOf: [{$ref: '#/components/schemas/CodeError'}, {type: 'null'}]}
        context: {type: string}
        executionCount: {type: integer, description: 'The number of this cell in its kernel, or 0'}
        timedOut: {type: boolean}
        restarted:
          type: boolean
          description: The kernel ended during this cell or before it, and its state is lost
        truncated:
          type: boolean
          description: >-
            Output was dropped: a stream passed ${COMMAND_OUTPUT_MAX}, or the results
            ${CODE_RESULTS_BYTES_MAX}, ${CODE_RESULTS_MAX} in number or ${CODE_VALUES_MAX} JSON values
      additionalProperties: false

    CodeResult:
      type: object
      description: One thing that the cell showed, in each format that it has
      required: [main]
      properties:
        main: {type: boolean, description: It is the value of the cell's last expression}
        text: {type: string}
        html: {type: string}
        markdown: {type: string}
        latex: {type: string}
        javascript: {type: string}
        svg: {type: string}
        png: {type: string, contentEncoding: base64}
        jpeg: {type: string, contentEncoding: base64}
        pdf: {type: string, contentEncoding: base64}
        json: {description: Any JSON value}
        data: {type: object, description: 'A DataFrame, as an array for each column'}
        chart:
          type: object
          description: The type, title, axes and elements of a matplotlib figure. See docs/code.md
        extra: {type: object, description: 'Other formats, by their MIME types'}
      additionalProperties: false

    CodeError:
      type: object
      required: [name, value, traceback]
      properties:
        name:
          type: string
          description: The exception's class; TimeoutError; KernelDied; or from bash, ExitStatus
        value: {type: string}
        traceback: {type: string, description: Plain text}
      additionalProperties: false

    CodeContext:
      type: object
      required: [name, language, cwd, busy]
      properties:
        name: {type: string}
        language: {type: string}
        cwd: {type: string, description: Where its kernel starts}
        busy: {type: boolean}
      additionalProperties: false
