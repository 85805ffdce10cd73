/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* For whom this thread is working, so that history and the journal can say. */
#pragma once

#include "common/names.h"

#define CROFT_REQUEST_ID_MAX 64

/* What does not apply is empty. It is a value, which work on another thread takes a copy of. */
typedef struct {
    char key[CROFT_ID_LENGTH + 1];
    char guest[CROFT_ID_LENGTH + 1]; /* the sandbox from which the call came */
    char request_id[CROFT_REQUEST_ID_MAX + 1];
} CroftActor;

const CroftActor *croft_actor_get(void);

/* NULL is nobody: the service acts of its own accord. */
void croft_actor_set(const CroftActor *actor);
