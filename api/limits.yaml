# SPDX-License-Identifier: LGPL-2.1-or-later
# The limits that clients can see. C has each as CROFT_NAME in api/limits.h, with sizes in bytes and
# durations in microseconds. The description says $NAME for the number, and ${NAME} in text.
x-limits:
  CPUS_MAX: [128, A sandbox's processors]
  MEMORY_MIN: [256 MiB, "A sandbox's memory, at least"]
  MEMORY_MAX: [1 TiB, A sandbox's memory]
  DISK_MIN: [1 GiB, "A sandbox's disk, at least"]
  DISK_MAX: [4 TiB, A sandbox's disk]
  TTL_MAX: [30 days, "The time until a stop, for idleness or a deadline, and a lease"]
  DELETE_AFTER_MAX: [3650 days, The time until a deletion]
  FORK_COUNT_MAX: [64, Copies in one fork]
  CONSOLE_BYTES_MAX: [1 MiB, What is kept of a console]
  NETWORKS_MAX: [8, "A sandbox's named networks, beside the default"]
  EGRESS_ENTRIES_MAX: [256, Entries in an allowlist]
  PORT_TOKENS_MAX: [16, Tokens that are tried for one request to a hosted port]
  KEY_LIFE_MAX: [3650 days, The time until a key expires]
  DRAIN_GRACE_MAX: [24 hours, The grace period of a drain]

  COMMAND_TIMEOUT_MAX: [365 days, A command's timeout]
  COMMAND_OUTPUT_MAX: [10 MiB, "Each of stdout and stderr, in the answer to POST .../exec"]
  RUN_BYTES_MAX: [1 MiB, "The input of the D-Bus method Run, and its output"]
  SIGNAL_MAX: [64, A signal's number]
  FILE_MODE_MAX: [4095, "A file's mode, which is 7777 in octal"]
  TAG_BYTES_MAX: [256, Bytes in a detached command's tag]
  # A guest could send a list without end.
  PROCESS_LIST_BYTES_MAX: [32 MiB, "A list of processes, before it is paged"]
  LIST_ENTRIES_MAX: [100000, "Entries in a list of files, before it is paged"]
  LIST_DEPTH_MAX: [32, The depth to which a folder is listed]

  CODE_BYTES_MAX: [8 MiB, A cell's code]
  CODE_NAME_MAX: [64, Characters in the name of a context or a language]
  CODE_CONTEXTS_MAX: [64, A sandbox's contexts]
  CODE_RESULTS_MAX: [1000, A cell's results]
  CODE_RESULTS_BYTES_MAX: [16 MiB, "A cell's results together, as JSON"]
  CODE_VALUES_MAX: [262144, JSON values in a cell's results]

  IMAGE_NAME_MAX: [512, "Characters in an image's name"]
  IMAGES_MAX: [10000, "An owner's images"]
  REGISTRY_LOGINS_MAX: [64, "An owner's logins to registries"]
  REGISTRY_SECRET_BYTES_MAX: [16 KiB, "A registry's user name, and its password"]
  BUILDS_MAX: [1000, "An owner's builds that have not ended; as many that have are kept"]
  BUILD_AGE_MAX: [7 days, "How long a build's record and log are kept, and a cache that is not used"]
  BUILD_TIMEOUT_DEFAULT: [2 hours, "A build's time, unless it asks for another"]
  BUILD_TIMEOUT_MAX: [24 hours, "A build's time"]
  BUILD_CONTEXT_BYTES_MAX: [32 GiB, "A build's context, as it is sent"]
  BUILD_DISK_DEFAULT: [64 GiB, "A build's disk, unless it asks for a larger"]
  BUILD_LINES_MAX: [20000, "The last lines of a build's log, which are kept"]
  BUILD_LINE_BYTES_MAX: [2 KiB, "A line of a build's log. A longer one is broken"]
  BUILD_WAIT_MAX: [20 seconds, "The wait of one request for a build's log"]

  STEPS_MAX: [1000, "The steps of a template of E2B's"]
  STEPS_BYTES_MAX: [4 MiB, "The text of a template's steps together"]
  # The kernel takes 128 KiB, and escaping may double it.
  STEP_ARGUMENT_BYTES_MAX: [60 KiB, "A command, or another argument of a template's step"]
  STEPS_NAMES_MAX: [64, "The tags that a template's build is given at once"]
  STEPS_READY_MAX: [10 minutes, "The wait for a template's ready command"]
  UPLOAD_TOKEN_LIFE: [60 minutes, "How long the URL for a template's files can be used"]

  PAGE_ROWS_MAX: [1000, Rows in a page]
  HISTORY_PAGE_MAX: [2000, Entries in a page of history]
  LISTING_PAGE_MAX: [10000, "Sandboxes or snapshots in a page, over D-Bus"]
  HISTORY_AGE_MAX: [90 days, How long history is kept]
  EVENTS_AGE_MAX: [30 days, How long events are kept]
  # Numbers pass through a double, which is exact up to this.
  EVENT_ID_MAX: [9007199254740992, An event's id]

  IDEMPOTENCY_KEY_MAX: [255, Characters in an idempotency key]
  IDEMPOTENCY_AGE_MAX: [24 hours, How long an idempotency key is remembered]
  IDEMPOTENCY_OUTPUT_BYTES_MAX: [1 GiB, The output that is kept of an owner's idempotent commands]
  CLAIM_RESULT_BYTES_MAX: [24 MiB, The result that is kept of one idempotent command]

  HTTP_JSON_MAX: [16 MiB, A JSON body]
  HTTP_KEYLESS_BODY_MAX: [16 KiB, A body on a route that needs no key]
  WEBSOCKET_MESSAGE_MAX: [16 MiB, A WebSocket message]
  JSON_DEPTH_MAX: [32, The depth of JSON]
  PARAMS_MAX: [64, Fields in a request]
  # A value costs far more memory than its text. Only a command's arguments can be so many more.
  PARAMS_JSON_VALUES_MAX: [16384, JSON values in a request]
  PARAMS_COMMAND_VALUES_MAX: [262144, "JSON values in a command, with its arguments"]
  CONNECTION_HEAD_SECONDS: [30, "Seconds to send a request's head, or a body that needs no key"]
  CONNECTION_STALL_SECONDS: [600, "Seconds without sending any of a body, or reading an answer"]
  WS_BRIDGE_START_SECONDS: [30, Seconds to send a WebSocket's command]
  REST_CALL_SECONDS: [1800, "Seconds for a call, other than an export or import"]

  # Room for the longest list of arguments that a command can have.
  BUS_VALUES_MAX: [327680, Values in a D-Bus call]
  OPTION_ENTRIES_MAX: [4096, Entries in one field's list or map]
