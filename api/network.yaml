# SPDX-License-Identifier: LGPL-2.1-or-later
# Networks, egress, hosted ports and tunnels.
tags: [{name: network}]

paths:
  /sandboxes/{sandbox}/networks:
    get:
      operationId: getNetworks
      summary: Tell which networks a sandbox is on
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Networks'}}}}
      x-dbus:
        method: Sandbox.GetNetworks
        action: view
        scopes: [read]
        traits: [restricted, guest]
        results: {networks: {type: 'a{sv}', schema: Networks}}

    put:
      operationId: setNetworks
      summary: Replace the named networks
      description: It takes effect at once, without waking the sandbox.
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [networks]
              properties: {networks: {$ref: '#/components/x-fields/networks'}}
              additionalProperties: false
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Networks'}}}}
      x-dbus:
        method: Sandbox.SetNetworks
        action: manage
        scopes: [manage]
        results: {networks: {type: 'a{sv}', schema: Networks}}

  /sandboxes/{sandbox}/egress:
    get:
      operationId: getEgress
      summary: Tell what a sandbox may reach, and what it was refused
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Egress'}}}}
      x-dbus:
        method: Sandbox.GetEgress
        action: view
        scopes: [read]
        traits: [restricted, guest]
        results: {egress: {type: 'a{sv}', schema: Egress}}

    put:
      operationId: setEgress
      summary: Change what a sandbox may reach
      description: It takes effect at once, without waking the sandbox.
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [egress]
              properties: {egress: {$ref: '#/components/x-fields/egress'}}
              additionalProperties: false
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Egress'}}}}
      x-dbus:
        method: Sandbox.SetEgress
        action: manage
        scopes: [manage]
        traits: [restricted]
        results: {egress: {type: 'a{sv}', schema: Egress}}

  /sandboxes/{sandbox}/ports:
    post:
      operationId: hostPort
      summary: Give a port an HTTPS URL
      description: >-
        It does not wake the sandbox. Calling it again keeps the URL and the token, and a field that
        is left out stays as it was.
      parameters: [{$ref: '#/components/parameters/sandbox'}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [port]
              properties:
                port:
                  $ref: '#/components/x-fields/port'
                  x-query: true
                  description: 0 stands for every port that is not hosted by number, and has no url
                public: {type: boolean, description: Let anyone in without a token}
                localhost: {type: boolean, description: Also reach a server bound to loopback}
                hostHeader:
                  type: string
                  description: >-
                    What the server gets as Host, such as localhost:PORT, where PORT in capitals
                    stands for the port. An empty one is the public name
                httpsPorts:
                  type: string
                  description: >-
                    Those of its ports whose server speaks HTTPS, with commas between them. Any
                    certificate is accepted
                rotate: {type: boolean, description: Make a new token}
              additionalProperties: false
      responses:
        '201': {content: {application/json: {schema: {$ref: '#/components/schemas/Port'}}}}
      x-dbus:
        method: Sandbox.HostPort
        action: manage
        scopes: [ports]
        traits: [restricted, mcp]
        results: {port: {type: 'a{sv}', schema: Port}}

    get:
      operationId: listPorts
      summary: List hosted ports, by number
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
                required: [ports]
                properties:
                  ports: {type: array, items: {$ref: '#/components/schemas/Port'}}
                  next: {$ref: '#/components/schemas/Cursor'}
                additionalProperties: false
      x-handler: short_list
      x-list: ports
      x-dbus:
        method: Sandbox.ListPorts
        action: view
        scopes: [read]
        traits: [restricted, guest]
        options: {limit: null, cursor: null}
        results: {ports: {type: 'aa{sv}', schema: Port}}

  /sandboxes/{sandbox}/ports/{port}:
    delete:
      operationId: unhostPort
      summary: Take a port's URL away
      description: Its connections are closed.
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {name: port, in: path, required: true, schema: {type: integer}}
      responses: {'200': {$ref: '#/components/responses/Done'}}
      x-handler: unhost
      x-dbus:
        method: Sandbox.UnhostPort
        action: manage
        scopes: [ports]
        traits: [restricted, mcp]
        options: {port: {$ref: '#/components/x-fields/port'}}
        required: [port]

  /sandboxes/{sandbox}/tunnel:
    get:
      operationId: openTunnel
      summary: Carry one connection over a WebSocket
      description: >-
        A key needs the scope exec for any tunnel but ssh.
        Give one of port, ssh, listen and accept. Binary messages are data. Text is {"type": "open"}
        first, {"type": "eof"} either way, {"type": "connection", "id": N} for listen, and last
        {"type": "end" | "error"}.
      parameters:
        - {$ref: '#/components/parameters/sandbox'}
        - {name: port, in: query, description: Connect to this port, schema: {type: integer}}
        - {name: ssh, in: query, description: Connect to a new sshd, schema: {type: boolean}}
        - name: publicKey
          in: query
          description: 'With ssh: the one key that it lets in'
          schema: {type: string}
        - name: imageUser
          in: query
          description: 'With ssh: a login as "user" gets the image''s user, whatever its name'
          schema: {type: boolean}
        - name: listen
          in: query
          description: Wait for connections to this port; 0 is any
          schema: {type: integer}
        - name: accept
          in: query
          description: Take the connection with this id
          schema: {type: integer}
      responses: {'101': {}}
      x-handler: tunnel
      x-dbus:
        method: Sandbox.OpenTunnel
        description: >-
          Opens a byte stream to a port or to sshd, or waits for connections in the guest.
        action: manage
        scopes: [ssh]
        traits: [restricted, acts-as-guest]
        arguments:
          operation: {type: s, description: 'dial, listen, accept or ssh, as in docs/channel.md'}
        options:
          ssh: null
          listen: null
          accept: null
          port: {$ref: '#/components/x-fields/port', description: For dial and listen}
          connection: {type: integer, minimum: 0, description: For accept}
        results: {stream: {type: h, description: As for Exec}}

x-dbus-methods:
  - method: Manager.CheckVisit
    summary: Authorise a connection to a hosted port, for croft-proxyd
    description: >-
      It does not wake the sandbox. It fails with NotFound if the port is not hosted, and with
      Unauthorized if it is private and no token is right.
    action: proxy
    arguments: {subdomain: {type: s, description: A sandbox's subdomain}}
    options:
      port: {$ref: '#/components/x-fields/port', minimum: 1}
      tokens:
        type: array
        items: {type: string}
        maxItems: $PORT_TOKENS_MAX
        description: Those that the client sent
      candidates:
        type: array
        items: {type: string}
        maxItems: $PORT_TOKENS_MAX
        description: Values that may be tokens
      card: {type: boolean, description: 'For OpenVisit: ask for a way over the guest''s NIC'}
    required: [port]
    results:
      visit:
        type: a{sv}
        description: >-
          id (s), which Revoked may name; sandbox (s); owner (s), a number that stands for its
          owner; public, localhost (b); hostHeader (s) and https (b), where they apply; token (s),
          the right one, if it was shown; unknown (as), the candidates that are the token of no
          port; remote (b), if the sandbox is on another host, and owner is then a name

  - method: Manager.OpenVisit
    summary: Open a connection to a hosted port, for croft-proxyd
    description: >-
      It authorises it as CheckVisit does, wakes the sandbox as any use does, and dials the port.
    action: proxy
    arguments: {subdomain: {type: s, description: A sandbox's subdomain}}
    options-of: CheckVisit
    results:
      stream:
        type: h
        description: >-
          A dial stream of docs/channel.md. With card it is deferred, unless the port is hosted with
          localhost
      visit:
        type: a{sv}
        description: >-
          As for CheckVisit. With a deferred stream, perhaps also socket (h) and address (s), as
          OpenSocket of org.croft.Network1.Manager gives them

components:
  x-fields:
    networks:
      type: array
      items: {type: string}
      maxItems: $NETWORKS_MAX
      description: Named networks, as DNS labels
    egress:
      description: >-
        open, none, or an allowlist of domains, *.domains, addresses and CIDRs. The entry * is
        everything but the ranges that are listed with ! before them
      oneOf:
        - {type: string, enum: [open, none]}
        - {type: array, items: {type: string}, maxItems: $EGRESS_ENTRIES_MAX}
    port: {type: integer, minimum: 0, maximum: 65535}
  schemas:
    Networks:
      type: object
      required: [networks, default]
      properties:
        networks: {type: array, items: {type: string}}
        default: {type: boolean, description: Whether it is on the default network too}
      additionalProperties: false

    Egress:
      type: object
      required: [egress, allow, refused]
      properties:
        egress: {type: string, enum: [open, none, allow]}
        allow: {type: array, items: {type: string}}
        refused:
          description: What was refused recently, oldest first
          type: array
          items:
            type: object
            required: [time, kind, target, reason, count]
            properties:
              time: {$ref: '#/components/schemas/Time'}
              kind: {type: string, enum: [dns, tcp, udp, other]}
              target: {type: string}
              reason: {type: string}
              count: {type: integer}
              port: {type: integer}
            additionalProperties: false
      additionalProperties: false

    Port:
      type: object
      required: [port, public, localhost]
      properties:
        port: {type: integer}
        url:
          type: string
          description: With ?_token= if it is private and the caller may publish ports
        public: {type: boolean}
        localhost: {type: boolean}
        token: {type: string}
        hostHeader: {type: string}
        httpsPorts: {type: string}
      additionalProperties: false
