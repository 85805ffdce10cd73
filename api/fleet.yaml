# SPDX-License-Identifier: LGPL-2.1-or-later
# Limits, usage, events and monitoring.
tags: [{name: fleet}]

paths:
  /limits:
    get:
      operationId: getLimits
      summary: Tell what the owner may have, and what is free
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Limits'}}}}
      x-dbus:
        method: Fleet.GetLimits
        action: view
        scopes: [read]
        traits: [restricted]
        results: {limits: {type: 'a{sv}', schema: Limits}}

  /usage:
    get:
      operationId: getUsage
      summary: Sum up running time and cost
      description: >-
        It counts the time for which sandboxes were running or suspended, deleted ones too. By
        label, the key is the label's value, and is empty for those that lack it.
      parameters:
        - {$ref: '#/components/parameters/labels'}
        - {$ref: '#/components/parameters/allOwners'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
        - name: from
          in: query
          description: A time or a date; the start of this month unless given
          schema: {type: string}
        - {name: to, in: query, description: Now unless given, schema: {type: string}}
        - name: by
          in: query
          schema: {type: string, enum: [sandbox, label, owner]}
          description: sandbox unless given, or label if that is given
        - {name: label, in: query, description: The one to group by, schema: {type: string}}
        - {name: sandbox, in: query, schema: {type: string}}
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Usage'}}}}
      x-dbus:
        method: Fleet.GetUsage
        action: view
        scopes: [read]
        traits: [restricted]
        options:
          labels: {$ref: '#/components/schemas/Strings', description: They must all match}
          allOwners: {type: boolean, description: 'For root, and the default for root by owner'}
        results: {usage: {type: 'a{sv}', schema: Usage}}

  /events:
    get:
      operationId: listEvents
      summary: Read events, or follow them
      description: >-
        Events are kept for ${EVENTS_AGE_MAX}. events.expired stands for those after "after" that
        are no longer kept.
      parameters:
        - {$ref: '#/components/parameters/allOwners'}
        - {$ref: '#/components/parameters/cursor'}
        - {$ref: '#/components/parameters/lastEventId'}
        - {name: after, in: query, description: An event's id, schema: {type: integer, minimum: 0}}
        - name: sandbox
          in: query
          schema: {type: string}
          description: A name or an id, also of a deleted one
        - name: limit
          in: query
          schema: {type: integer, minimum: 0, maximum: $PAGE_ROWS_MAX, default: $PAGE_ROWS_MAX}
        - name: newest
          in: query
          description: The last that match, not the first
          schema: {type: boolean}
        - name: follow
          in: query
          description: 'Server-Sent Events, as with Accept: text/event-stream'
          schema: {type: boolean}
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [events, last]
                properties:
                  events: {type: array, items: {$ref: '#/components/schemas/Event'}}
                  last: {type: integer, description: The after for the next call}
                  next: {$ref: '#/components/schemas/Cursor'}
                additionalProperties: false
            text/event-stream:
              schema:
                type: object
                required: [data]
                properties:
                  event: {type: string, enum: [error]}
                  id: {type: string}
                  data: {type: string, contentMediaType: application/json}
                description: >-
                  Each has an Event as its data, and that event's id. Without after, it starts from
                  now
      x-handler: events
      x-dbus:
        method: Fleet.ListEvents
        action: view
        scopes: [read]
        traits: [restricted]
        options:
          cursor: null
          follow: null
          after:
            type: integer
            x-type: serial
            minimum: 0
            maximum: $EVENT_ID_MAX
            description: An event's id
        results:
          page:
            type: a{sv}
            schema: Event
            description: >-
              events (aa{sv}), oldest first; last (x), the after for the next call; next (s), the
              same as text, if there is more already

  /hosts:
    get:
      operationId: listHosts
      summary: List the hosts of the cluster by name, or the one host
      parameters:
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/cursor'}
      responses:
        '200':
          content:
            application/json:
              schema:
                type: object
                required: [hosts]
                properties:
                  hosts: {type: array, items: {$ref: '#/components/schemas/Host'}}
                  next: {$ref: '#/components/schemas/Cursor'}
                additionalProperties: false
      x-handler: short_list
      x-list: hosts
      x-dbus:
        method: Manager.ListHosts
        action: view
        scopes: [read]
        options: {limit: null, cursor: null}
        results: {hosts: {type: 'aa{sv}', schema: Host}}

  /metrics:
    get:
      operationId: getHostMetrics
      summary: Measure the host, for root
      responses:
        '200':
          content: {text/plain: {schema: {type: string, description: Prometheus's text format}}}
      x-handler: metrics
      x-dbus:
        method: Fleet.GetHostMetrics
        action: view
        scopes: [read]
        results: {text: {type: s, description: 'In Prometheus''s text format, version 0.0.4'}}

  /health:
    get:
      operationId: getHealth
      summary: Tell whether the host can make a sandbox
      security: []
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Health'}}}}
        '503':
          description: A check failed, or croft-machined does not answer
          content:
            application/json:
              schema:
                oneOf: [{$ref: '#/components/schemas/Health'}, {$ref: '#/components/schemas/Error'}]
      x-handler: health
      x-dbus:
        method: Fleet.GetHealth
        description: >-
          Tells whether the host has what a new sandbox needs: the checks are open, records, memory
          and disk. It needs no caller.
        action: gateway
        results: {health: {type: 'a{sv}', schema: Health}}

  /openapi.json:
    get:
      operationId: getOpenApi
      summary: Read the OpenAPI document
      security: []
      responses:
        '200': {content: {application/json: {schema: {type: object, required: [openapi]}}}}
      x-handler: openapi

components:
  schemas:
    Limit:
      type: object
      description: limit and free are absent where there is no limit
      required: [used]
      properties:
        used: {type: integer}
        limit: {type: integer}
        free: {type: integer}
      additionalProperties: false

    Limits:
      type: object
      required: [running, startsPerMinute, memory, storage, snapshots, budget]
      properties:
        running: {$ref: '#/components/schemas/Limit'}
        startsPerMinute: {$ref: '#/components/schemas/Limit'}
        memory: {$ref: '#/components/schemas/Limit'}
        storage: {$ref: '#/components/schemas/Limit'}
        snapshots: {$ref: '#/components/schemas/Limit'}
        budget:
          type: object
          description: limit and free are absent where there is no limit
          required: [used]
          properties:
            used: {type: number}
            limit: {type: number}
            free: {type: number}
            currency: {type: string}
            resetsAt: {$ref: '#/components/schemas/Time'}
          additionalProperties: false
      additionalProperties: false

    UsageRow:
      type: object
      required: [key, name, seconds, cpuSeconds, memoryGibSeconds, cost]
      properties:
        key: {type: string}
        name: {type: string}
        seconds: {type: number}
        cpuSeconds: {type: number}
        memoryGibSeconds: {type: number}
        cost: {type: number}
      additionalProperties: false

    Usage:
      type: object
      required: [from, to, by, currency, usage, total]
      properties:
        from: {$ref: '#/components/schemas/Time'}
        to: {$ref: '#/components/schemas/Time'}
        by: {type: string, enum: [sandbox, label, owner]}
        currency: {type: string}
        usage: {type: array, items: {$ref: '#/components/schemas/UsageRow'}}
        total: {$ref: '#/components/schemas/UsageRow', description: Over all pages}
        unreachableHosts:
          type: array
          items: {type: string}
          description: These do not answer, and are counted only until they last did
        next: {$ref: '#/components/schemas/Cursor'}
      additionalProperties: false

    Event:
      type: object
      required: [id, time, type]
      properties:
        id: {type: integer, description: 'Ids only grow, and have gaps'}
        time: {$ref: '#/components/schemas/Time'}
        type:
          type: string
          enum: [sandbox.created, sandbox.deleted, sandbox.starting, sandbox.running,
            sandbox.suspended, sandbox.stopping, sandbox.stopped, sandbox.failed, sandbox.moved,
            sandbox.recovered, snapshot.created, snapshot.deleted, budget.warning, budget.exhausted,
            events.expired]
        owner: {type: string}
        sandbox: {$ref: '#/components/schemas/Id'}
        snapshot: {$ref: '#/components/schemas/Id'}
        name: {type: string}
        state: {type: string, enum: [starting, running, suspended, stopping, stopped, failed]}
        previous: {type: string, enum: [starting, running, suspended, stopping, stopped, failed]}
        reason: {type: string}
        host: {type: string, description: 'In a cluster: where it happened'}
        from: {type: string, description: The host from which it was moved or recovered}
        used: {type: number}
        limit: {type: number}
      additionalProperties: false

    Host:
      type: object
      required: [name, state]
      properties:
        name: {type: string}
        state: {type: string, enum: [up, down]}
      additionalProperties: false

    Health:
      type: object
      required: [ok, checks]
      properties:
        ok: {type: boolean}
        checks: {type: object, additionalProperties: {type: boolean}}
      additionalProperties: false
