/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "channel/door.h"

#include <string.h>

const CroftDoor croft_doors[CROFT_N_DOORS] = {
    [CROFT_DOOR_API] = {"api", 7470, "/run/croft/guest.sock"},
    [CROFT_DOOR_SECRETS] = {"secrets", 7471, "/run/croft/secrets.sock"},
    [CROFT_DOOR_COMMAND] = {"command", 7472, PKGLIBEXECDIR "/croft-for-guests.tar"},
};

const CroftDoor *croft_door_find(const char *name)
{
    for (size_t i = 0; name != NULL && i < CROFT_N_DOORS; i++) {
        if (strcmp(croft_doors[i].name, name) == 0)
            return &croft_doors[i];
    }
    return NULL;
}
