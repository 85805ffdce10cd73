/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Who is calling, and what polkit lets them do. */
#pragma once

#include "machine/account/owner.h"

#define CROFT_ACTION_VIEW "org.croft.view-sandboxes"
#define CROFT_ACTION_MANAGE "org.croft.manage-sandboxes"
#define CROFT_ACTION_ADMINISTER "org.croft.administer"
/* Not polkit's: only root and the named service may call these methods, and as no owner. */
#define CROFT_ACTION_OF_GATEWAY "croft-gateway"
#define CROFT_ACTION_OF_PROXY "croft-proxy"

/* The users that serve api.sock, edge.sock and guest.sock. CROFT_ACTION_OF_GATEWAY is for each. */
#define CROFT_GATEWAY_USER "croft-gateway"
#define CROFT_EDGE_GATEWAY_USER "croft-gateway-edge"
#define CROFT_GUEST_GATEWAY_USER "croft-gateway-guest"

typedef struct {
    const char *sender;
    uid_t uid;
    pid_t pid; /* of the client that the gateway speaks for; 0 for a caller on the bus */
    gboolean interactive;
    /* For one on another host, whose polkit has decided: its method's action, and this other. */
    const char *granted;
    gboolean may_manage;
} CroftCaller;

gboolean croft_action_is_a_services(const char *action);

gboolean croft_caller_is_gateway(const CroftCaller *caller);

/* Fails unless @caller is root or the user @gateway. */
CROFT_MUST_USE gboolean croft_caller_check_may_speak(const CroftCaller *caller, const char *gateway,
                                                     GError **error);

/* Makes @caller the client that @claim, of type (uu), names. */
CROFT_MUST_USE gboolean croft_caller_speak_for(CroftCaller *caller, GVariant *claim,
                                               GError **error);

CROFT_MUST_USE gboolean croft_caller_authorize(CroftHost *host, const CroftCaller *caller,
                                               const char *action, GError **error);
