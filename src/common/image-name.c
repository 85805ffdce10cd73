/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/image-name.h"

#include <glib/gi18n.h>

#include "api/limits.h"

#define HUB "docker.io"
#define OFFICIAL "library/"
#define DEFAULT_TAG ":latest"

/* Every repetition is possessive, so no name takes long to refuse. */
#define LABEL "[A-Za-z0-9]++(?:-++[A-Za-z0-9]++)*+"
#define HOST "(?:" LABEL "(?:\\." LABEL ")*+|\\[[0-9A-Fa-f:]++\\])(?::[0-9]{1,5})?"
#define WORD "[a-z0-9]++(?:(?:\\.|__?|-++)[a-z0-9]++)*+"
#define REST WORD "(?:/" WORD ")*+(?::\\w[\\w.-]{0,127})?(?:@sha256:[0-9a-f]{64})?"

static gboolean matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text,
                                G_REGEX_RAW | G_REGEX_ANCHORED | G_REGEX_DOLLAR_ENDONLY, 0);
}

static gboolean is_ascii_and_short(const char *text)
{
    return strlen(text) <= CROFT_IMAGE_NAME_MAX && g_str_is_ascii(text);
}

/* What follows the registry. A first word is one only if it could be no user's name. */
static const char *skip_registry(const char *name)
{
    size_t length = strcspn(name, "/");

    return name[length] == '/' &&
                   (strcspn(name, ".:") < length || g_str_has_prefix(name, "localhost/"))
               ? name + length + 1
               : name;
}

static char *spell_registry(const char *host, size_t length)
{
    static const char *const hubs[] = {"", "index." HUB, "registry-1." HUB, NULL};
    g_autofree char *lower = g_ascii_strdown(host, (gssize)length);

    return g_strdup(g_strv_contains(hubs, lower) ? HUB : lower);
}

gboolean croft_image_name_check(const char *name, GError **error)
{
    if (is_ascii_and_short(name) &&
        matches(skip_registry(name) != name ? HOST "/" REST "$" : REST "$", name))
        return TRUE;

    g_autofree char *quoted = croft_quote(name);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("%s is not an image's name: write it as Docker does, in lower case, such "
                        "as app, python:3.12 or example.org/team/app:1"),
                      quoted);
}

char *croft_image_name_registry(const char *name)
{
    const char *rest = skip_registry(name);

    return spell_registry(name, rest != name ? (size_t)(rest - name) - 1 : 0);
}

char *croft_image_name_key(const char *name)
{
    g_autofree char *registry = croft_image_name_registry(name);
    const char *path = skip_registry(name);
    const char *digest = strchrnul(path, '@');
    gboolean is_hub = g_str_equal(registry, HUB);
    GString *key = g_string_new(NULL);

    if (is_hub && g_str_has_prefix(path, OFFICIAL) && strchr(path + strlen(OFFICIAL), '/') == NULL)
        path += strlen(OFFICIAL);
    if (!is_hub || skip_registry(path) != path)
        g_string_append_printf(key, "%s/", registry);

    /* Beside a digest, a tag means nothing. */
    size_t length = strcspn(path, ":@");
    g_string_append_len(key, path, (gssize)length);
    if (*digest != '\0' || !g_str_equal(path + length, DEFAULT_TAG))
        g_string_append(key, *digest != '\0' ? digest : path + length);
    return g_string_free(key, FALSE);
}

gboolean croft_image_name_is_remote(const char *name)
{
    return strpbrk(name, ":/@") != NULL;
}

char *croft_registry_parse(const char *text, GError **error)
{
    const char *host = g_str_has_prefix(text, "https://") ? text + strlen("https://") : text;

    if (is_ascii_and_short(text) && matches(HOST "(?:/|/v[12]/?)?$", host))
        return spell_registry(host, strcspn(host, "/"));

    g_autofree char *quoted = croft_quote(text);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
               _("%s is not a registry: give its host, such as docker.io or example.org:5000"),
               quoted);
    return NULL;
}
