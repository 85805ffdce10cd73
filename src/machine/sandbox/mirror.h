/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps croft-sandbox@ID.service active for each sandbox that has a machine, and no other. */
#pragma once

#include "machine/host.h"

typedef struct CroftMirror CroftMirror;

/* It begins by looking at every sandbox and every such unit. */
CroftMirror *croft_mirror_new(CroftHost *host);
void croft_mirror_free(CroftMirror *mirror);

/* The sandbox's state has changed, or it is gone. Followers are told now, and the unit soon. */
void croft_mirror_note(CroftMirror *mirror, const char *id);
