/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The doors from a guest to services on its host. A guest names one, and never an address. */
#pragma once

#include <stdint.h>

/* 127.0.0.74: where the agent listens for them, and where no dial goes. */
#define CROFT_DOOR_ADDRESS 0x7f00004a

enum {
    CROFT_DOOR_API,
    CROFT_DOOR_SECRETS,
    CROFT_DOOR_COMMAND, /* comes with the first, and leads to a file in place of a socket */
    CROFT_N_DOORS,
};

/* The link first writes this, a ticket and a newline. */
#define CROFT_TICKET_PREFIX "croft1 "
#define CROFT_TICKET_MAX 128
#define CROFT_TICKET_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

typedef struct {
    const char *name;
    uint16_t port;    /* in the guest */
    const char *path; /* on the host */
} CroftDoor;

extern const CroftDoor croft_doors[CROFT_N_DOORS];

/* NULL if there is none, or @name is. */
const CroftDoor *croft_door_find(const char *name);
