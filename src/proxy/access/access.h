/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The access control that hosted ports and secrets share. */
#pragma once

#include "proxy/access/authorization.h"

typedef struct {
    CroftAuthorizer *authorizer;
    CroftAuthorizations *authorizations;
} CroftProxyAccess;
