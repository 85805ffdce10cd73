/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A template's build. The SDK asks for one, uploads its files, starts it, and polls its status. */
#include <glib/gi18n.h>

#include "common/image-name.h"
#include "gateway/backend/backend.h"
#include "gateway/e2b/handlers.h"
#include "gateway/e2b/lifecycle.h"
#include "gateway/e2b/templates-find.h"

#define BASE_IMAGE "e2bdev/base"
/* Google's registries take a service account's key as this user's password. */
#define GCP_KEY_USER "_json_key"
#define LOG_PAGE_MAX 100
/* The SDKs ask again after 0.2 seconds, whatever they got. */
#define STATUS_WAIT_SECONDS 1

/* An empty text is none. */
static void pass_on(CroftE2bCall *call, GVariant *object, const char *member, GVariantDict *options,
                    const char *option)
{
    const char *text = croft_e2b_text(call, object, member);

    if (text != NULL && *text != '\0')
        g_variant_dict_insert(options, option, "s", text);
}

static gboolean read_size(CroftE2bCall *call, GVariantDict *options, GError **error)
{
    CroftMembers *read = &call->read;

    if (croft_members_any(read, call->body, "maxCpuCount") != NULL)
        return croft_e2b_fail_unsupported(error, "maxCpuCount", _("give cpuCount alone"));
    if (croft_members_any(read, call->body, "maxMemoryMB") != NULL)
        return croft_e2b_fail_unsupported(error, "maxMemoryMB", _("give memoryMB alone"));
    if (croft_members_integer(read, call->body, "minFreeDiskMb", 0, G_MAXINT64, 0) > 0)
        return croft_e2b_fail_unsupported(error, "minFreeDiskMb",
                                          _("leave it out, for the disk of the default size"));
    croft_e2b_read_size(call, options);
    return croft_members_check(read, error);
}

static gboolean read_name(CroftE2bCall *call, CroftE2bName *name, GError **error)
{
    /* The last two are words of the routes. */
    static const char *const reserved[] = {CROFT_E2B_BASE_TEMPLATE, "aliases", "tags", NULL};
    const char *text = croft_e2b_text(call, call->body, "alias");

    if (text == NULL || croft_e2b_text(call, call->body, "name") != NULL)
        text = croft_members_need_text(&call->read, call->body, "name");
    return croft_members_check(&call->read, error) && croft_e2b_name_parse(name, text, error) &&
           (!g_strv_contains(reserved, name->template) ||
            croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                       _("A template cannot be named \"%s\": choose another name"),
                       name->template));
}

static GVariant *read_tags(CroftE2bCall *call, const char *in_name)
{
    GVariantBuilder tags = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    GVariant *given = croft_members_strings(&call->read, call->body, "tags");

    if (in_name != NULL || croft_members_count(given) == 0)
        g_variant_builder_add(&tags, "s", in_name != NULL ? in_name : CROFT_E2B_DEFAULT_TAG);
    for (gsize i = 0; i < croft_members_count(given); i++)
        g_variant_builder_add_value(&tags, croft_members_item(&call->read, given, i));
    return croft_members_hold(&call->read, g_variant_builder_end(&tags));
}

gboolean croft_e2b_request_build(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(NULL);
    g_auto(CroftE2bName) name = {0};

    if (!read_name(call, &name, error))
        return FALSE;

    GVariant *tags = read_tags(call, name.tag);
    GVariant *names = read_size(call, &options, error)
                          ? croft_e2b_name_tags(call, name.template, tags, &tags, error)
                          : NULL;
    if (names == NULL)
        return FALSE;
    g_variant_dict_insert_value(&options, "names", names);

    GVariant *build = croft_e2b_call_manager(call, "PrepareSteps", name.template,
                                             g_variant_dict_end(&options), error);
    return build != NULL &&
           croft_e2b_reply(call, SOUP_STATUS_ACCEPTED,
                           g_variant_new_parsed("{'templateID': <%s>, 'buildID': %v, 'tags': %v,"
                                                " 'names': <[%s]>, 'aliases': <[%s]>,"
                                                " 'public': <false>}",
                                                name.template,
                                                croft_e2b_build_id_of(call, build, "id"), tags,
                                                name.template, name.template));
}

static gboolean read_login(CroftE2bCall *call, GVariantDict *options, GError **error)
{
    GVariant *registry = croft_members_object(&call->read, call->body, "fromImageRegistry");
    const char *type =
        registry != NULL ? croft_members_need_text(&call->read, registry, "type") : NULL;

    if (g_strcmp0(type, "registry") == 0) {
        pass_on(call, registry, "username", options, "username");
        pass_on(call, registry, "password", options, "password");
    } else if (g_strcmp0(type, "gcp") == 0) {
        g_variant_dict_insert(options, "username", "s", GCP_KEY_USER);
        pass_on(call, registry, "serviceAccountJson", options, "password");
    } else if (type != NULL) {
        g_autofree char *quoted = croft_quote(type);
        g_autofree char *what = g_strconcat("fromImageRegistry.type ", quoted, NULL);

        return croft_e2b_fail_unsupported(error, what,
                                          _("give fromImage() a user name and a password"));
    }
    return TRUE;
}

/* With neither "image" nor "reference", the steps begin from the host's default image. */
static gboolean read_source(CroftE2bCall *call, GVariantDict *options, GError **error)
{
    const char *reference = croft_e2b_text(call, call->body, "fromImage");
    const char *template = croft_e2b_text(call, call->body, "fromTemplate");

    if (!croft_members_check(&call->read, error))
        return FALSE;
    if ((reference != NULL) == (template != NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Give one of \"fromImage\" and \"fromTemplate\""));
    if (reference != NULL) {
        if (!croft_image_name_check(reference, error))
            return FALSE;

        g_autofree char *key = croft_image_name_key(reference);
        if (!g_str_equal(key, BASE_IMAGE))
            g_variant_dict_insert(options, "reference", "s", reference);
        return read_login(call, options, error);
    }
    if (g_str_equal(template, CROFT_E2B_BASE_TEMPLATE))
        return TRUE;

    GVariant *image = croft_e2b_find_image(call, template, error);
    pass_on(call, image, "name", options, "image");
    return image != NULL;
}

/* Returns a held "a(sassb)". */
static GVariant *read_steps(CroftE2bCall *call)
{
    GVariantBuilder steps = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sassb)"));
    CroftMembers *read = &call->read;
    GVariant *given = croft_members_array(read, call->body, "steps");

    for (gsize i = 0; i < croft_members_count(given); i++) {
        GVariant *step = croft_members_item(read, given, i);
        const char *type = croft_members_need_text(read, step, "type");
        GVariant *arguments = croft_members_strings(read, step, "args");
        const char *files = croft_e2b_text(call, step, "filesHash");

        g_variant_builder_add(&steps, "(s@assb)", type != NULL ? type : "",
                              arguments != NULL ? arguments : g_variant_new_strv(NULL, 0),
                              files != NULL ? files : "",
                              croft_members_flag(read, step, "force", FALSE));
    }
    return croft_members_hold(read, g_variant_builder_end(&steps));
}

/* Harbor knows this error by "not found". */
static gboolean fail_missing(GError **error)
{
    g_clear_error(error);
    return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                      _("That build was not found: the record of one lasts %d days"),
                      (int)(CROFT_BUILD_AGE_MAX / G_TIME_SPAN_DAY));
}

gboolean croft_e2b_start_build(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(NULL);
    g_autofree char *id = croft_e2b_build_id_parse(call->request->captures[1]);
    GVariant *steps = read_steps(call);

    if (id == NULL)
        return fail_missing(error);
    pass_on(call, call->body, "startCmd", &options, "startCommand");
    pass_on(call, call->body, "readyCmd", &options, "readyCommand");
    g_variant_dict_insert(&options, "noCache", "b",
                          croft_members_flag(&call->read, call->body, "force", FALSE));
    if (!read_source(call, &options, error) || !croft_members_check(&call->read, error))
        return FALSE;

    CroftBusCall start = {CROFT_MANAGER_PATH,
                          "StartSteps",
                          {g_variant_new_string(id), steps},
                          croft_members_hold(&call->read, g_variant_dict_end(&options))};
    g_autoptr(GVariant) build = croft_backend_call(call->request, &start, NULL, error);
    return build != NULL &&
           croft_e2b_reply(call, SOUP_STATUS_ACCEPTED, g_variant_new("a{sv}", NULL));
}

/* The SDK counts entries to find its offset, so each line that is no longer kept has one too. */
static GVariant *describe_lines(CroftE2bCall *call, GVariant *lines, gint64 offset, gint64 limit)
{
    GVariantBuilder entries = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    for (gsize i = 0; i < croft_members_count(lines) && limit-- > 0;) {
        GVariant *line = croft_members_item(&call->read, lines, i);
        gboolean is_kept =
            croft_members_integer(&call->read, line, "number", 0, G_MAXINT64, 0) <= ++offset;

        g_variant_builder_add_parsed(&entries,
                                     "{'timestamp': <%s>, 'level': <%s>, 'message': <%s>}",
                                     croft_e2b_text(call, line, "time"), is_kept ? "info" : "debug",
                                     is_kept ? croft_e2b_text(call, line, "text") : "...");
        i += is_kept ? 1 : 0;
    }
    return g_variant_builder_end(&entries);
}

/* The SDK finds the line of the user's program by "step": base, a step's number, or finalize. */
static GVariant *describe_failure(CroftE2bCall *call, GVariant *build)
{
    const char *message = croft_e2b_text(call, build, "message");
    const char *text = croft_e2b_text(call, build, "step");
    g_autofree char *step = text != NULL && *text == '['
                                ? g_strndup(text + 1, strcspn(text + 1, "/]"))
                                : g_strdup("base");

    return g_variant_new_parsed("{'message': <%s>, 'step': <%s>}", message != NULL ? message : "",
                                step);
}

gboolean croft_e2b_get_build_status(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantDict) answer = G_VARIANT_DICT_INIT(NULL);
    g_autofree char *id = croft_e2b_build_id_parse(call->request->captures[1]);
    gint64 offset = 0, limit = LOG_PAGE_MAX;

    if (id == NULL)
        return fail_missing(error);
    if (!croft_e2b_query_number(call, "logsOffset", 0, CROFT_EVENT_ID_MAX, &offset, error) ||
        !croft_e2b_query_number(call, "limit", 0, LOG_PAGE_MAX, &limit, error))
        return FALSE;

    GVariant *log = croft_e2b_call_manager(
        call, "GetBuildLog", id,
        g_variant_new_parsed("{'after': <%x>, 'waitSeconds': <%i>}", offset, STATUS_WAIT_SECONDS),
        error);
    if (log == NULL && !g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return FALSE;

    GVariant *build = croft_members_object(&call->read, log, "build");
    const char *template = croft_e2b_template_of(call, build);
    if (template == NULL)
        return fail_missing(error);

    const char *status = croft_e2b_status_of(call, build);
    g_variant_dict_insert(&answer, "templateID", "s", template);
    g_variant_dict_insert_value(&answer, "buildID", croft_e2b_build_id_of(call, build, "id"));
    g_variant_dict_insert(&answer, "status", "s", status);
    g_variant_dict_insert_value(&answer, "logs", g_variant_new_strv(NULL, 0));
    g_variant_dict_insert_value(
        &answer, "logEntries",
        describe_lines(call, croft_members_array(&call->read, log, "lines"), offset, limit));
    if (g_str_equal(status, "error"))
        g_variant_dict_insert_value(&answer, "reason", describe_failure(call, build));
    return croft_e2b_reply(call, SOUP_STATUS_OK, g_variant_dict_end(&answer));
}
