/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The services on the host that a guest can reach. A guest names one, and never an address. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The agent listens there for them, and never dials it. */
#define CROFT_HOST_SERVICE_ADDRESS 0x7f00004a
#define CROFT_HOST_SERVICE_ADDRESS_TEXT "127.0.0.74"
#define CROFT_HOST_SERVICE_API_PORT 7470
#define CROFT_HOST_SERVICE_SECRETS_PORT 7471

enum {
    CROFT_HOST_SERVICE_API,
    CROFT_HOST_SERVICE_SECRETS,
    CROFT_HOST_SERVICE_COMMAND, /* enabled with the API */
    CROFT_HOST_SERVICE_TOOLS,   /* enabled by the first ssh connection */
    CROFT_N_HOST_SERVICES,
};

/* The link first writes this, a ticket and a newline. */
#define CROFT_TICKET_PREFIX "croft1 "
#define CROFT_TICKET_MAX 128
#define CROFT_TICKET_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

typedef struct {
    const char *name;
    uint16_t port;    /* in the guest; 0 if only the agent calls it */
    const char *path; /* on the host */
    bool is_file;     /* which is sent, and needs no ticket; otherwise a socket */
} CroftHostService;

extern const CroftHostService croft_host_services[CROFT_N_HOST_SERVICES];

/* NULL if there is none, or @name is. */
const CroftHostService *croft_host_service_find(const char *name);
