/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/actor.h"

static _Thread_local CroftActor current;

const CroftActor *croft_actor_get(void)
{
    return &current;
}

void croft_actor_set(const CroftActor *actor)
{
    current = actor != NULL ? *actor : (CroftActor){0};
}
