# SPDX-License-Identifier: LGPL-2.1-or-later
# Keys, variables and secrets.
tags: [{name: access}]

paths:
  /whoami:
    get:
      operationId: describeCaller
      summary: Tell whom a request counts as coming from
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Caller'}}}}
      x-dbus:
        method: Manager.DescribeCaller
        action: view
        scopes: [read]
        traits: [restricted, guest, derived, mcp]
        results: {caller: {type: 'a{sv}', schema: Caller}}

  /features:
    get:
      operationId: describeFeatures
      summary: Tell what the host is set up for
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Features'}}}}
      x-dbus:
        method: Manager.DescribeFeatures
        action: view
        scopes: [read]
        traits: [restricted, guest, mcp]
        results: {features: {type: 'a{sv}', schema: Features}}

  /keys:
    post:
      operationId: createKey
      summary: Make a key, never wider than the caller's
      description: >-
        One that is made with a key expires no later than that one, and is revoked with it.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                name: {type: string, description: A note}
                scopes:
                  type: array
                  items: {$ref: '#/components/schemas/Scope'}
                  description: all unless given
                sandbox: {type: string, description: The only one that it reaches}
                isolated: {type: boolean, description: What it makes is isolated}
                expiresInSeconds:
                  $ref: '#/components/schemas/Duration'
                  minimum: 0
                  maximum: $KEY_LIFE_MAX
                sshKey:
                  type: string
                  description: 'With sandbox: it only opens ssh, for this public key'
                audience: {type: string, enum: [mcp], description: It is good only at /mcp}
                allSandboxes: {type: boolean, description: At /mcp it reaches more than it made}
                owner: {type: string, description: For the administrator}
              additionalProperties: false
      responses:
        '201': {content: {application/json: {schema: {$ref: '#/components/schemas/Key'}}}}
      x-dbus:
        method: Manager.CreateKey
        action: manage
        scopes: [keys]
        traits: [restricted]
        results: {key: {type: 'a{sv}', schema: Key}}

    get:
      operationId: listKeys
      summary: List keys, oldest first
      description: A key that is not as wide as its owner sees itself and what it made.
      parameters:
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
        - {name: owner, in: query, description: For the administrator, schema: {type: string}}
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [keys]
                properties:
                  keys: {type: array, items: {$ref: '#/components/schemas/Key'}}
                  next: {$ref: '#/components/schemas/Cursor'}
                additionalProperties: false
      x-handler: short_list
      x-list: keys
      x-dbus:
        method: Manager.ListKeys
        action: view
        scopes: [keys]
        traits: [restricted]
        options: {limit: null, cursor: null}
        results: {keys: {type: 'aa{sv}', schema: Key}}

  /keys/{id}:
    delete:
      operationId: revokeKey
      summary: Revoke a key and those made with it, and close their streams
      description: Root may name any.
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-handler: revoke
      x-dbus:
        method: Manager.RevokeKey
        action: manage
        scopes: [keys]
        traits: [restricted]
        arguments: {id: {type: s, description: A key's id}}

  /env:
    get:
      operationId: getVariables
      summary: Read the owner's variables
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [env]
                properties: {env: {$ref: '#/components/schemas/Strings'}}
                additionalProperties: false
      x-dbus:
        method: Manager.GetVariables
        action: manage
        scopes: [env]
        results: {variables: {type: 'a{sv}', description: 'env (a{ss})'}}

    patch:
      operationId: setVariables
      summary: Store variables for new sandboxes
      description: Sandboxes that are isolated or noEnv do not get them.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [env]
              properties:
                env: {$ref: '#/components/schemas/Strings', description: Those of other names stay}
              additionalProperties: false
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-dbus:
        method: Manager.SetVariables
        action: manage
        scopes: [env]

  /env/{name}:
    delete:
      operationId: deleteVariable
      summary: Remove a variable
      description: Sandboxes that have it keep it.
      parameters: [{name: name, in: path, required: true, schema: {type: string}}]
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-dbus:
        method: Manager.DeleteVariable
        action: manage
        scopes: [env]
        arguments: {name: {type: s, description: Its name}}

  /secrets:
    post:
      operationId: addSecret
      summary: Store a secret that stays outside sandboxes
      description: >-
        croft-proxyd keeps the value, and adds it to the requests of the sandboxes that are granted
        it.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, upstream, header, value]
              properties:
                name: {type: string, description: A DNS label}
                upstream: {type: string, description: An https URL}
                header: {type: string, description: The name of the header that carries the value}
                prefix: {type: string, description: Such as "Bearer "}
                value: {type: string, writeOnly: true}
                replace:
                  type: boolean
                  description: Take the place of one of that name, and keep its grants
              additionalProperties: false
      responses:
        '201': {content: {application/json: {schema: {$ref: '#/components/schemas/Secret'}}}}
      x-handler: add_secret
      x-dbus:
        method: Manager.AddSecret
        action: manage
        scopes: [env]
        arguments: {name: {type: s, description: A DNS label}}
        results: {secret: {type: 'a{sv}', schema: Secret}}

    get:
      operationId: listSecrets
      summary: List secrets without their values, oldest first
      parameters:
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [secrets]
                properties:
                  secrets: {type: array, items: {$ref: '#/components/schemas/Secret'}}
                  next: {$ref: '#/components/schemas/Cursor'}
                additionalProperties: false
      x-handler: short_list
      x-list: secrets
      x-dbus:
        method: Manager.ListSecrets
        action: view
        scopes: [env]
        options: {limit: null, cursor: null}
        results: {secrets: {type: 'aa{sv}', schema: Secret}}

  /secrets/{name}:
    delete:
      operationId: deleteSecret
      summary: Delete a secret
      description: The requests that are using it are ended.
      parameters: [{name: name, in: path, required: true, schema: {type: string}}]
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-dbus:
        method: Manager.DeleteSecret
        action: manage
        scopes: [env]
        arguments: {name: {type: s, description: Its name}}

  /sandboxes/{sandbox}/secrets/{name}:
    put:
      operationId: grantSecret
      summary: Let a sandbox use a secret
      description: It does not wake the sandbox.
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Secret'}}}}
      x-handler: grant
      x-dbus:
        method: Sandbox.GrantSecret
        action: manage
        scopes: [env]
        options: {name: {type: string}}
        required: [name]
        results: {secret: {type: 'a{sv}', schema: Secret}}

    delete:
      operationId: revokeSecret
      summary: Withdraw a secret from a sandbox
      description: The requests that are using it are ended.
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {name: name, in: path, required: true, schema: {type: string}}
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-handler: grant
      x-dbus:
        method: Sandbox.RevokeSecret
        action: manage
        scopes: [env]
        traits: [restricted]
        options: {name: {type: string}}
        required: [name]

x-dbus-methods:
  - method: Manager.CheckGrant
    summary: Authorise a sandbox's use of a secret, for croft-proxyd
    description: It fails with NotFound unless the secret is granted.
    action: proxy
    arguments:
      ticket: {type: s, description: What the sandbox's link sent}
      name: {type: s, description: The secret's name}
    results:
      grant:
        type: a{sv}
        description: id (s), which Revoked may name; secret and sandbox (s), their ids

  - method: Manager.IssueCode
    summary: Keep a consent for two minutes under an authorization code of OAuth's, for a gateway
    action: gateway
    arguments:
      consent: {type: 'a{sv}', description: 'owner (s), and whatever else UseCode is to give back'}
    results: {code: {type: s, description: It is good at any host of a cluster}}

  - method: Manager.UseCode
    summary: Look an authorization code up, for a gateway
    action: gateway
    arguments: {code: {type: s, description: From IssueCode}}
    options:
      spend: {type: boolean, description: Marks it as spent}
      key: {type: string, description: The id of the key that was made for it}
    results:
      use:
        type: a{sv}
        description: consent (a{sv}); and spent (b) and key (s), as they were before this call

  - method: Manager.IssueTokens
    summary: Make OAuth's tokens for a key, for a gateway
    action: gateway
    arguments:
      key: {type: s, description: The key itself}
      client: {type: s, description: The client_id that the refresh token is for}
    options:
      lifeSeconds: {$ref: '#/components/x-fields/tokenLifeSeconds'}
    results:
      tokens: {type: 'a{sv}', description: 'accessToken, refreshToken, scope and expiresAt (s)'}

  - method: Manager.RefreshTokens
    summary: Spend a refresh token on new tokens, for a gateway
    description: One that was spent before revokes its key, unless that was just now.
    action: gateway
    arguments:
      token: {type: s, description: The refresh token}
      client: {type: s, description: The client_id}
    options:
      lifeSeconds: {$ref: '#/components/x-fields/tokenLifeSeconds'}
    results: {tokens: {type: 'a{sv}', description: As from IssueTokens}}

  - method: Sandbox.DeriveKey
    summary: Make a key that can only describe this sandbox, and use its commands and files
    description: >-
      It is not stored, is the same each time, and lasts as long as the caller's key, whose id it
      bears.
    action: manage
    scopes: [read]
    traits: [restricted]
    results: {key: {type: 'a{sv}', description: key (s)}}

components:
  x-fields:
    tokenLifeSeconds:
      $ref: '#/components/schemas/Duration'
      minimum: 0
      maximum: $KEY_LIFE_MAX
      description: Of the access token, if it is to end before its key
  schemas:
    Scope: {type: string, enum: [read, exec, ssh, manage, ports, env, keys, all]}

    Caller:
      type: object
      required: [owner, kind, scopes, isolated]
      properties:
        owner: {type: string}
        kind: {type: string, enum: [user, key, sandbox]}
        scopes: {type: array, items: {$ref: '#/components/schemas/Scope'}}
        isolated: {type: boolean}
        key: {$ref: '#/components/schemas/Id'}
        sandbox: {$ref: '#/components/schemas/Id'}
        audience: {type: string, enum: [mcp]}
        allSandboxes: {type: boolean}
        expiresAt: {$ref: '#/components/schemas/Time'}
      additionalProperties: false

    Features:
      type: object
      required: [builds, code, desktop, ports]
      properties:
        builds: {type: boolean, description: 'It has the image builder, for pulls and builds'}
        code: {type: boolean, description: It has the image code}
        desktop:
          type: boolean
          description: It has an image named full or full-*, or with desktop in its name
        ports: {type: boolean, description: The edge serves hosted ports}
      additionalProperties: false

    Key:
      type: object
      required: [id, name, owner, createdAt, scopes, isolated, expired]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        key: {type: string, description: Shown only when it is made}
        e2bKey: {type: string, description: "The same key, spelt as E2B's clients want it"}
        name: {type: string}
        owner: {type: string}
        createdAt: {$ref: '#/components/schemas/Time'}
        scopes: {type: array, items: {$ref: '#/components/schemas/Scope'}}
        isolated: {type: boolean}
        allSandboxes: {type: boolean}
        expired: {type: boolean}
        sandbox: {$ref: '#/components/schemas/Id'}
        parent: {$ref: '#/components/schemas/Id'}
        expiresAt: {$ref: '#/components/schemas/Time'}
        lastUsedAt: {$ref: '#/components/schemas/Time'}
        sshKey: {type: string}
        audience: {type: string, enum: [mcp]}
      additionalProperties: false

    Secret:
      type: object
      required: [id, name, upstream, header, createdAt, url, variable, sandboxes]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        name: {type: string}
        upstream: {type: string}
        header: {type: string}
        createdAt: {$ref: '#/components/schemas/Time'}
        url: {type: string, description: Its base URL in a sandbox}
        variable: {type: string, description: The variable that holds that URL}
        sandboxes: {type: array, items: {$ref: '#/components/schemas/Id'}}
      additionalProperties: false
