/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/agents/provider.h"

#include <glib/gi18n.h>

#include "client/input.h"
#include "common/json.h"
#include "common/names.h"
#include "common/paths.h"

#define GROUP "Provider"
#define SUFFIX ".provider"
#define FORMAT_VERSION "1"
#define VARIABLE "[A-Za-z_][A-Za-z0-9_]*"
#define EVENT_VALUES_MAX 100000

void croft_provider_free(CroftProvider *provider)
{
    g_free(provider->name);
    g_free(provider->program);
    g_free(provider->package);
    g_free(provider->start);
    g_free(provider->resume);
    g_free(provider->secret);
    g_free(provider->url);
    g_strfreev(provider->login);
    g_strfreev(provider->shown);
    g_free(provider);
}

static GStrv list_folders(void)
{
    GStrv folders = g_new0(char *, 4);

    folders[0] = g_build_filename(g_get_user_config_dir(), "croft", "providers", NULL);
    folders[1] = croft_path(CROFT_CONFIG_DIR "/providers");
    folders[2] = g_strdup(PKGDATADIR "/providers");
    return folders;
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char **croft_provider_names(void)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    g_auto(GStrv) folders = list_folders();

    for (char **path = folders; *path != NULL; path++) {
        g_autoptr(GDir) folder = g_dir_open(*path, 0, NULL);

        for (const char *file; folder != NULL && (file = g_dir_read_name(folder)) != NULL;) {
            if (!g_str_has_suffix(file, SUFFIX))
                continue;

            g_autofree char *name = g_strndup(file, strlen(file) - strlen(SUFFIX));
            if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
                g_ptr_array_add(names, g_steal_pointer(&name));
        }
    }
    g_ptr_array_sort(names, compare_names);
    return names->len > 0 ? g_strdupv((GStrv)names->pdata) : g_new0(char *, 1);
}

char *croft_providers_list(void)
{
    g_auto(GStrv) names = croft_provider_names();

    return names[0] != NULL ? g_strjoinv(", ", names) : g_strdup(_("none"));
}

/* Unlike g_key_file_get_string(), this leaves a command's backslashes alone. */
static char *get(GKeyFile *file, const char *key)
{
    g_autofree char *value = g_key_file_get_value(file, GROUP, key, NULL);

    return value != NULL && *g_strstrip(value) != '\0' ? g_steal_pointer(&value) : NULL;
}

static GStrv get_words(GKeyFile *file, const char *key)
{
    g_autofree char *value = get(file, key);

    return value != NULL ? g_regex_split_simple("\\s+", value, 0, 0) : g_new0(char *, 1);
}

static gboolean check_keys(GKeyFile *file, const char *path, GError **error)
{
    static const struct {
        const char *name, *pattern;
        gboolean is_required;
    } known[] = {
        {"Version", "^" FORMAT_VERSION "$", TRUE},
        {"Program", "^\\S+$", TRUE},
        {"Package", "^\\S+$"},
        {"Start", "", TRUE},
        {"Continue", ""},
        {"Login", "^" VARIABLE "(\\s+" VARIABLE ")*$"},
        {"Secret", "^[a-z0-9-]+$"},
        {"Url", "^" VARIABLE "$"},
        {"Show", ""},
    };
    g_auto(GStrv) keys = g_key_file_get_keys(file, GROUP, NULL, NULL);

    for (char **key = keys; key != NULL && *key != NULL; key++) {
        gsize i = 0;

        while (i < G_N_ELEMENTS(known) && !g_str_equal(known[i].name, *key))
            i++;
        if (i == G_N_ELEMENTS(known))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("%s: %s is not a key: see croft-provider(5)"), path, *key);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(known); i++) {
        g_autofree char *value = get(file, known[i].name);

        if (value != NULL ? !g_regex_match_simple(known[i].pattern, value, 0, 0)
                          : known[i].is_required)
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("%s: %s= in [Provider] is missing or wrong: see croft-provider(5)"),
                              path, known[i].name);
    }
    return TRUE;
}

CroftProvider *croft_provider_load(const char *name, const char *path, GError **error)
{
    g_autofree char *text = croft_input_read_file(path, CROFT_PROVIDER_BYTES_MAX, error);
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) cause = NULL;

    if (text == NULL)
        return NULL;
    if (!g_key_file_load_from_data(file, text, strlen(text), 0, &cause)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "%s: %s", path, cause->message);
        return NULL;
    }
    if (!check_keys(file, path, error))
        return NULL;

    CroftProvider provider = {
        .name = g_strdup(name),
        .program = get(file, "Program"),
        .package = get(file, "Package"),
        .start = get(file, "Start"),
        .resume = get(file, "Continue"),
        .secret = get(file, "Secret"),
        .url = get(file, "Url"),
        .login = get_words(file, "Login"),
        .shown = get_words(file, "Show"),
    };
    return g_memdup2(&provider, sizeof provider);
}

CroftProvider *croft_provider_find(const char *name, GError **error)
{
    g_auto(GStrv) folders = list_folders();

    if (!croft_name_check("provider", name, error))
        return NULL;
    for (char **folder = folders; *folder != NULL; folder++) {
        g_autofree char *path = g_strconcat(*folder, "/", name, SUFFIX, NULL);

        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return croft_provider_load(name, path, error);
    }

    g_autofree char *names = croft_providers_list();
    croft_fail(error, CROFT_ERROR_NOT_FOUND, _("There is no provider \"%s\". There are: %s"), name,
               names);
    return NULL;
}

/* @path is what is left of one such as a.b.c. An array stands for each of its items. */
static void collect(GVariant *value, const char *path, const char *prefix, GString *shown)
{
    if (g_variant_is_of_type(value, G_VARIANT_TYPE("av"))) {
        for (gsize i = 0; i < g_variant_n_children(value); i++) {
            g_autoptr(GVariant) item = NULL;

            g_variant_get_child(value, i, "v", &item);
            collect(item, path, prefix, shown);
        }
    } else if (*path == '\0' && g_variant_is_of_type(value, G_VARIANT_TYPE_STRING)) {
        g_string_append_printf(shown, "%s%s\n", prefix, g_variant_get_string(value, NULL));
    } else if (*path != '\0' && g_variant_is_of_type(value, G_VARIANT_TYPE_VARDICT)) {
        gsize length = strcspn(path, ".");
        g_autofree char *name = g_strndup(path, length);
        g_autoptr(GVariant) field = g_variant_lookup_value(value, name, NULL);

        if (field != NULL)
            collect(field, path + length + (path[length] != '\0'), prefix, shown);
    }
}

GString *croft_provider_render(const CroftProvider *provider, const char *line, gsize length)
{
    g_autoptr(GVariant) event = provider->shown[0] != NULL && length > 0 && line[0] == '{'
                                    ? croft_json_parse(line, length, EVENT_VALUES_MAX, NULL)
                                    : NULL;

    if (event == NULL)
        return g_string_append_c(g_string_new_len(line, (gssize)length), '\n');

    GString *shown = g_string_new(NULL);
    for (char **path = provider->shown; *path != NULL; path++) {
        gboolean is_action = **path == '>';

        collect(event, *path + is_action, is_action ? "> " : "", shown);
    }
    return shown;
}
