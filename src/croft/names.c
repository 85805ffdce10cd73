/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/names.h"

#include "client/http.h"
#include "client/profiles.h"
#include "common/sizes.h"
#include "croft/agents/provider.h"

static const struct {
    const char *placeholder, *collection, *field, *detail;
} lists[] = {
    {"SANDBOX", "sandboxes", "name", "state"},
    {"SNAPSHOT", "snapshots", "name"},
    {"IMAGE", "images", "name"},
    {"BUILD", "builds", "id", "name"},
    {"REGISTRY", "registries", "name"},
    {"SECRET", "secrets", "name"},
    {"VOLUME", "volumes", "name"},
    {"HOST", "hosts", "name", "state"},
    {"KEY", "keys", "id", "name"},
};

static void offer_listed(const CroftCompletion *completion, const char *placeholder)
{
    for (gsize i = 0; i < G_N_ELEMENTS(lists); i++) {
        const char *collection = lists[i].collection;

        if (!g_str_equal(lists[i].placeholder, placeholder))
            continue;

        g_autoptr(GVariant) answer =
            croft_http_list(&(CroftTarget){"GET", collection}, collection, NULL);
        g_autoptr(GVariant) rows =
            answer != NULL ? g_variant_lookup_value(answer, collection, G_VARIANT_TYPE("av"))
                           : NULL;
        croft_completion_offer_rows(completion, rows, lists[i].field, lists[i].detail);
    }
}

/* NULL unless this machine knows them. */
static char **list_local(const char *placeholder)
{
    if (g_str_equal(placeholder, "SIZE"))
        return croft_size_names();
    if (g_str_equal(placeholder, "PROVIDER"))
        return croft_provider_names();

    g_autoptr(CroftProfiles) profiles =
        g_str_equal(placeholder, "PROFILE") ? croft_profiles_load(NULL) : NULL;
    return profiles != NULL ? croft_profiles_names(profiles) : NULL;
}

static void offer_sides_of_copy(const CroftCompletion *completion, const char *typed)
{
    CroftCompletion with_colon = {.words = completion->words, .suffix = ":"};

    croft_completion_offer_files();
    /* A path is no reason to ask the host. */
    if (typed[0] == '@' && strpbrk(typed, "/:") == NULL)
        offer_listed(&(CroftCompletion){.words = completion->words, .prefix = "@", .suffix = ":"},
                     "VOLUME");
    else if (strpbrk(typed, "/:.~") == NULL)
        offer_listed(&with_colon, "SANDBOX");
}

void croft_names_offer(CroftCompletion *completion, const char *placeholder)
{
    const char *typed = completion->words[g_strv_length(completion->words) - 1];
    const char *at = strchr(typed, '@');
    g_auto(GStrv) names = list_local(placeholder);

    if (names != NULL) {
        for (char **name = names; *name != NULL; name++)
            croft_completion_offer(completion, *name, NULL);
    } else if (g_str_equal(placeholder, "SOURCE") || g_str_equal(placeholder, "DESTINATION")) {
        offer_sides_of_copy(completion, typed);
    } else if (g_str_equal(placeholder, "DIR")) {
        croft_completion_offer_files();
    } else if (at != NULL && g_str_equal(placeholder, "SANDBOX")) {
        g_autofree char *user = g_strndup(typed, at + 1 - typed);

        offer_listed(&(CroftCompletion){.words = completion->words, .prefix = user}, placeholder);
    } else {
        offer_listed(completion, placeholder);
    }
}
