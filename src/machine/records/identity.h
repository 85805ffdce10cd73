/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What tells one guest from its copies. */
#pragma once

typedef struct {
    char *guest_id; /* its /etc/machine-id */
    char *host_key;
    char *host_key_public;
    char *mac;
} CroftIdentity;
