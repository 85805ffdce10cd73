/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/active-endpoint.h"

#include <glib/gi18n.h>

#include "client/profiles.h"

static GMutex lock;
static CroftEndpoint *chosen;
static const char *chosen_profile;

static const char *get_variable(const char *name)
{
    const char *value = g_getenv(name);

    return value != NULL && *value != '\0' ? value : NULL;
}

static CroftEndpoint *from_profile(const char *name, GError **error)
{
    gboolean is_local = g_strcmp0(name, CROFT_PROFILE_LOCAL) == 0;
    g_autoptr(CroftProfiles) profiles = is_local ? NULL : croft_profiles_load(error);

    if (!is_local && profiles == NULL)
        return NULL;
    return croft_profiles_get(profiles, name != NULL ? name : croft_profiles_default(profiles),
                              error);
}

static CroftEndpoint *from_url(const char *url, GError **error)
{
    g_autoptr(CroftEndpoint) endpoint = croft_endpoint_new(url, error);
    const char *key = get_variable("CROFT_TOKEN");

    if (endpoint == NULL) {
        g_prefix_error(error, "CROFT_API_URL: ");
        return NULL;
    }
    if (key != NULL) {
        if (croft_endpoint_set_key(endpoint, key, error))
            return g_steal_pointer(&endpoint);
        g_prefix_error(error, "CROFT_TOKEN: ");
        return NULL;
    }

    g_autoptr(CroftProfiles) profiles = croft_profiles_load(error);
    g_autofree char *name = profiles != NULL ? croft_profiles_find(profiles, endpoint->url) : NULL;
    if (name != NULL)
        return croft_profiles_get(profiles, name, error);
    if (profiles != NULL)
        croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                   _("There is no key for %s: set CROFT_TOKEN, or use croft login"), endpoint->url);
    return NULL;
}

static CroftEndpoint *resolve(GError **error)
{
    const char *name = chosen_profile != NULL ? chosen_profile : get_variable("CROFT_PROFILE");
    const char *url = name == NULL ? get_variable("CROFT_API_URL") : NULL;
    const char *ca = get_variable("CROFT_CA_FILE");

    /* Ignoring the key would act with the wrong rights, and guessing its host could leak it. */
    if (name == NULL && url == NULL && get_variable("CROFT_TOKEN") != NULL) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("CROFT_TOKEN is set, but CROFT_API_URL is not: set both, or neither"));
        return NULL;
    }

    g_autoptr(CroftEndpoint) endpoint =
        url != NULL ? from_url(url, error) : from_profile(name, error);
    if (endpoint == NULL || (endpoint->is_tls && endpoint->ca == NULL && ca != NULL &&
                             !croft_endpoint_read_ca(endpoint, ca, error)))
        return NULL;
    if (g_strcmp0(get_variable("CROFT_INSECURE_HTTP"), "1") == 0)
        endpoint->allows_cleartext = TRUE;
    return g_steal_pointer(&endpoint);
}

const CroftEndpoint *croft_active_endpoint_get(GError **error)
{
    g_mutex_lock(&lock);
    if (chosen == NULL)
        chosen = resolve(error);

    const CroftEndpoint *endpoint = chosen;
    g_mutex_unlock(&lock);
    return endpoint;
}

void croft_active_endpoint_set_profile(const char *name)
{
    chosen_profile = name;
}

void croft_active_endpoint_set(CroftEndpoint *endpoint)
{
    g_clear_pointer(&chosen, croft_endpoint_free);
    chosen = endpoint;
}
