# SPDX-License-Identifier: LGPL-2.1-or-later
# The description of Croft's API starts here. docs/contributing.md explains the notation.
openapi: 3.1.0

info:
  title: Croft
  version: '1'
  summary: Linux virtual machines for agents
  description: >-
    An unknown field is a 400. A null field counts as left out, except that PATCH refuses it. In a
    query, a boolean may also be 1 or 0, and is true without a value. Only a stream of events reads
    Last-Event-ID. What belongs to another owner is a 404. Later releases may add fields to answers.
  license: {name: LGPL-2.1-or-later, identifier: LGPL-2.1-or-later}

servers: [{url: /api/v1}]

security: [{key: []}]

x-include: [sandboxes.yaml, commands.yaml, code.yaml, files.yaml, network.yaml, snapshots.yaml,
  images.yaml, steps.yaml, volumes.yaml, volume-files.yaml, access.yaml, fleet.yaml, host.yaml,
  dbus.yaml, limits.yaml]

components:
  securitySchemes:
    key:
      type: http
      scheme: bearer
      description: From croft key create. None is needed on /run/croft/api.sock, or inside a sandbox
  parameters:
    sandbox:
      name: sandbox
      in: path
      required: true
      description: A name or an id
      schema: {type: string}
    limit:
      name: limit
      in: query
      schema: {type: integer, minimum: 1, maximum: $PAGE_ROWS_MAX, default: $PAGE_ROWS_MAX}
    cursor:
      name: cursor
      in: query
      description: The next of the page before
      schema: {type: string}
    labels:
      name: labels
      in: query
      description: K=V,K=V, which must all match. A backslash escapes a comma or a backslash
      schema: {type: string, x-type: labels}
    allOwners: {name: allOwners, in: query, description: For root, schema: {type: boolean}}
    newestFirst: {name: newestFirst, in: query, schema: {type: boolean}}
    idempotencyKey:
      name: Idempotency-Key
      in: header
      description: >-
        For ${IDEMPOTENCY_AGE_MAX} the same key and body give the same result; another body is a 409
      schema: {type: string, minLength: 1, maxLength: $IDEMPOTENCY_KEY_MAX}
    lastEventId:
      name: Last-Event-ID
      in: header
      description: Goes on after that event
      schema: {type: integer}
  headers:
    X-Request-Id:
      required: true
      description: journalctl CROFT_REQUEST_ID=... finds its story
      schema: {type: string}
    Idempotency-Replayed:
      description: The answer is that of an earlier request
      schema: {type: string, const: 'true'}
    Retry-After:
      description: Seconds to wait, if the error is retryable
      schema: {type: integer}
  responses:
    Done:
      description: Done
      content: {application/json: {schema: {$ref: '#/components/schemas/Ok'}}}
    Error:
      description: A refusal or a failure
      headers: {Retry-After: {$ref: '#/components/headers/Retry-After'}}
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
  schemas:
    Id: {type: string, pattern: '^[0-9a-f]{20}$'}

    Time: {type: string, format: date-time, pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$'}

    Bytes: {type: [integer, string], description: 'A number of bytes, or a string such as "2G"'}

    Duration:
      type: [number, string]
      description: A number in the field's unit, or a string such as "90s"; 0 is never

    Strings: {type: object, additionalProperties: {type: string}}

    Cursor: {type: string, description: 'Present if there is more: pass it as cursor'}

    Ok: {type: object, required: [ok], properties: {ok: {const: true}}, additionalProperties: false}

    Error:
      type: object
      required: [ok, status, code, message, requestId, retryable]
      properties:
        ok: {const: false}
        status: {type: integer}
        code:
          type: string
          enum: [internal, invalid_request, unauthorized, forbidden, not_found, method_not_allowed,
            name_taken, wrong_state, too_large, rate_limited, limit_reached, interrupted,
            no_ready_machine, capacity_exceeded, unavailable, disk_full, budget_exhausted,
            idempotency_conflict, not_listening]
        message: {type: string, description: The cause and the way out}
        requestId: {type: string}
        retryable: {type: boolean}
      additionalProperties: false
  x-fields:
    labels: {$ref: '#/components/schemas/Strings', x-query: true}
