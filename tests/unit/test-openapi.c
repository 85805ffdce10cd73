/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The route table and openapi.json must say the same. System tests hold the answers to the file. */
#include "common/json.h"
#include "gateway/rest/routes.h"
#include "support/suite.h"

static GVariant *document;
static GPtrArray *held;

static GVariant *hold(GVariant *value)
{
    if (value != NULL)
        g_ptr_array_add(held, value);
    return value;
}

/* NULL if there is no such member, or no object. */
static GVariant *member(GVariant *object, const char *name)
{
    return object != NULL ? hold(g_variant_lookup_value(object, name, NULL)) : NULL;
}

static const char *text(GVariant *object, const char *name)
{
    return g_variant_get_string(member(object, name), NULL);
}

static gsize count(GVariant *container)
{
    return container != NULL ? g_variant_n_children(container) : 0;
}

/* The value at @index of an array or an object, and its name in the latter. */
static GVariant *child(GVariant *container, gsize index, const char **name)
{
    GVariant *value;

    if (name != NULL)
        g_variant_get_child(container, index, "{&sv}", name, &value);
    else
        g_variant_get_child(container, index, "v", &value);
    return hold(value);
}

static GVariant *resolve(GVariant *object)
{
    if (member(object, "$ref") == NULL)
        return object;

    const char *reference = text(object, "$ref");
    g_auto(GStrv) steps = g_strsplit(reference, "/", -1);
    object = document;
    for (char **step = steps + 1; *step != NULL; step++)
        object = member(object, *step);
    ck_assert_msg(object != NULL, "%s leads nowhere", reference);
    return object;
}

static void load(void)
{
    g_autofree char *path =
        g_build_filename(g_getenv("CROFT_SOURCE_DIR"), "src/gateway/openapi.json", NULL);
    g_autoptr(GError) error = NULL;
    g_autofree char *json = NULL;
    gsize length;

    held = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    croft_assert_ok(g_file_get_contents(path, &json, &length, &error), error);
    croft_assert_ok(document = hold(croft_json_parse(json, length, G_MAXUINT, &error)), error);
}

static void unload(void)
{
    g_ptr_array_unref(held);
}

static int compare(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Takes @words. */
static char *join_sorted(GPtrArray *words, const char *separator)
{
    g_autoptr(GPtrArray) taken = words;

    g_ptr_array_sort(taken, compare);
    g_ptr_array_add(taken, NULL);
    return g_strjoinv(separator, (char **)taken->pdata);
}

static char *summarize_route(const CroftHttpRoute *route)
{
    g_auto(GStrv) fields = g_strsplit(route->fields, ", ", -1);
    GPtrArray *words = g_ptr_array_new();

    for (char **field = fields; *field != NULL; field++)
        g_ptr_array_add(words, *field);

    gboolean switches =
        route->handle == croft_route_exec_websocket || route->handle == croft_route_tunnel;
    guint status = route->status != 0 ? route->status : 200;
    g_autofree char *sorted = join_sorted(words, " ");
    return g_strdup_printf("%s %s %u (%s) keyless=%d idempotent=%d bytes=%d", route->method,
                           route->pattern, switches ? 101 : status, sorted, route->keyless,
                           route->idempotent, route->takes_bytes);
}

static char *summarize_operation(const char *method, const char *path, GVariant *operation)
{
    GVariant *parameters = member(operation, "parameters");
    GVariant *content = member(member(operation, "requestBody"), "content");
    GVariant *json = member(content, "application/json");
    GVariant *properties = member(member(json, "schema"), "properties");
    g_autoptr(GString) pattern = g_string_new(path);
    GPtrArray *words = g_ptr_array_new();
    gboolean idempotent = FALSE;
    const char *name, *status;

    for (gsize i = 0; i < count(parameters); i++) {
        GVariant *parameter = resolve(child(parameters, i, NULL));
        g_autofree char *braced = g_strdup_printf("{%s}", text(parameter, "name"));

        if (g_str_equal(text(parameter, "in"), "query"))
            g_ptr_array_add(words, (char *)text(parameter, "name"));
        else if (g_str_equal(text(parameter, "in"), "path"))
            ck_assert_uint_eq(g_string_replace(pattern, braced, "*", 0), 1);
        idempotent |= g_str_equal(text(parameter, "name"), "Idempotency-Key");
    }
    for (gsize i = 0; i < count(properties); i++) {
        child(properties, i, &name);
        g_ptr_array_add(words, (char *)name);
    }
    child(member(operation, "responses"), 0, &status);

    g_autofree char *sorted = join_sorted(words, " "), *upper = g_ascii_strup(method, -1);
    return g_strdup_printf("%s %s %s (%s) keyless=%d idempotent=%d bytes=%d", upper, pattern->str,
                           status, sorted, member(operation, "security") != NULL, idempotent,
                           content != NULL && json == NULL);
}

START_TEST(the_file_has_exactly_the_routes_and_their_fields)
{
    g_autoptr(GHashTable) served = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    GVariant *paths = member(document, "paths");
    const char *path, *method;

    for (const CroftHttpRoute *route = croft_rest_site.routes; route->method != NULL; route++)
        ck_assert(g_hash_table_add(served, summarize_route(route)));
    for (gsize i = 0; i < count(paths); i++) {
        GVariant *operations = child(paths, i, &path);

        for (gsize j = 0; j < count(operations); j++) {
            GVariant *operation = child(operations, j, &method);
            g_autofree char *summary = summarize_operation(method, path, operation);

            ck_assert_msg(g_hash_table_remove(served, summary), "no route is %s", summary);
            ck_assert(g_hash_table_add(ids, (char *)text(operation, "operationId")));
        }
    }

    g_autofree char **left = (char **)g_hash_table_get_keys_as_array(served, NULL);
    ck_assert_msg(left[0] == NULL, "the file lacks %s", left[0]);
    ck_assert_str_eq(text(child(member(document, "servers"), 0, NULL), "url"), CROFT_REST_BASE);
}
END_TEST

static void resolve_all(GVariant *value)
{
    gboolean is_object = g_variant_is_of_type(value, G_VARIANT_TYPE_VARDICT);
    const char *name;

    if (is_object)
        resolve(value);
    else if (!g_variant_is_of_type(value, G_VARIANT_TYPE("av")))
        return;
    for (gsize i = 0; i < count(value); i++)
        resolve_all(child(value, i, is_object ? &name : NULL));
}

START_TEST(every_reference_leads_somewhere)
{
    resolve_all(document);
}
END_TEST

START_TEST(the_file_has_the_error_table)
{
    GVariant *error = member(member(member(document, "components"), "schemas"), "Error");
    GVariant *codes = member(member(member(error, "properties"), "code"), "enum");

    ck_assert_uint_eq(count(codes), CROFT_N_ERRORS);
    for (CroftError code = 0; code < CROFT_N_ERRORS; code++)
        ck_assert_str_eq(g_variant_get_string(child(codes, code, NULL), NULL),
                         croft_error_lookup(code)->code);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(load, unload, the_file_has_exactly_the_routes_and_their_fields,
                             every_reference_leads_somewhere, the_file_has_the_error_table)
