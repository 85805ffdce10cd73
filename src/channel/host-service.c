/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "channel/host-service.h"

#include <string.h>

const CroftHostService croft_host_services[CROFT_N_HOST_SERVICES] = {
    [CROFT_HOST_SERVICE_API] = {"api", CROFT_HOST_SERVICE_API_PORT, "/run/croft/guest.sock"},
    [CROFT_HOST_SERVICE_SECRETS] = {"secrets", CROFT_HOST_SERVICE_SECRETS_PORT,
                                    "/run/croft/secrets.sock"},
    [CROFT_HOST_SERVICE_COMMAND] = {"command", 7472, PKGLIBEXECDIR "/croft-for-guests.tar", true},
    [CROFT_HOST_SERVICE_TOOLS] = {"tools", 0, PKGLIBEXECDIR "/tools-for-guests.tar", true},
};

const CroftHostService *croft_host_service_find(const char *name)
{
    for (size_t i = 0; name != NULL && i < CROFT_N_HOST_SERVICES; i++) {
        if (strcmp(croft_host_services[i].name, name) == 0)
            return &croft_host_services[i];
    }
    return NULL;
}
