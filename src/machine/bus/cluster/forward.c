/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/cluster/forward.h"

#include <glib/gi18n.h>

#include "dbus/interfaces.h"
#include "machine/bus/authorize.h"
#include "machine/cluster/cluster.h"

/* The rights that travel under their own names. A flag that a host does not send is off. */
static const struct {
    const char *name;
    gsize offset;
    char type; /* b, x, or s for an id */
} fields[] = {
    {"isRoot", offsetof(CroftRights, owner.is_root), 'b'},
    {"sandbox", offsetof(CroftRights, owner.sandbox), 's'},
    {"maker", offsetof(CroftRights, owner.maker), 's'},
    {"ownerIsRoot", offsetof(CroftRights, owner_is_root), 'b'},
    {"isolated", offsetof(CroftRights, isolated), 'b'},
    {"onlyMcp", offsetof(CroftRights, only_mcp), 'b'},
    {"allSandboxes", offsetof(CroftRights, all_sandboxes), 'b'},
    {"isDerived", offsetof(CroftRights, is_derived), 'b'},
    {"expiresAt", offsetof(CroftRights, expires_at), 'x'},
    {"tokenExpiresAt", offsetof(CroftRights, token_expires_at), 'x'},
    {"key", offsetof(CroftRights, key), 's'},
    {"guest", offsetof(CroftRights, guest), 's'},
};

static GVariant *pack_rights(const CroftRights *rights, const char *owner)
{
    GVariantBuilder packed = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    for (gsize i = 0; i < G_N_ELEMENTS(fields); i++) {
        gconstpointer value = G_STRUCT_MEMBER_P(rights, fields[i].offset);

        if (fields[i].type == 'b')
            croft_vardict_add_flag(&packed, fields[i].name, *(const gboolean *)value);
        else if (fields[i].type == 'x')
            croft_vardict_add_number(&packed, fields[i].name, *(const gint64 *)value);
        else
            croft_vardict_add_text(&packed, fields[i].name, value);
    }
    croft_vardict_add_text(&packed, "owner", owner);
    croft_vardict_add_number(&packed, "scopes", rights->scopes);
    return g_variant_builder_end(&packed);
}

static gboolean unpack_rights(CroftHost *host, GVariant *packed, CroftRights *rights,
                              GError **error)
{
    const char *owner = croft_vardict_text(packed, "owner");

    if (owner != NULL && !croft_owner_for_name(host, owner, &rights->owner, error))
        return FALSE;
    rights->scopes = (guint)croft_vardict_number(packed, "scopes");
    for (gsize i = 0; i < G_N_ELEMENTS(fields); i++) {
        gpointer value = G_STRUCT_MEMBER_P(rights, fields[i].offset);
        const char *text = croft_vardict_text(packed, fields[i].name);

        if (fields[i].type == 's')
            g_strlcpy(value, text != NULL ? text : "", CROFT_ID_LENGTH + 1);
        else
            g_variant_lookup(packed, fields[i].name, fields[i].type == 'b' ? "b" : "x", value);
    }
    return TRUE;
}

/* Handlers ask polkit for this one action beside their method's. Only this host's polkit knows. */
static gboolean may_manage(const CroftBusRequest *request)
{
    CroftCaller caller = *request->caller;

    caller.interactive = FALSE;
    return request->rights.key[0] == '\0' && request->rights.guest[0] == '\0' &&
           g_str_equal(request->method->action, CROFT_ACTION_VIEW) &&
           croft_caller_authorize(request->host, &caller, CROFT_ACTION_MANAGE, NULL);
}

/* Without the options, which hold the caller's key. */
static GVariant *list_arguments(GVariant *parameters, GVariant *options)
{
    GVariantBuilder arguments = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_TUPLE);

    for (gsize i = 0; i < g_variant_n_children(parameters); i++) {
        g_autoptr(GVariant) argument = g_variant_get_child_value(parameters, i);
        gboolean is_options = i + 1 == g_variant_n_children(parameters) &&
                              g_variant_is_of_type(argument, G_VARIANT_TYPE_VARDICT);

        g_variant_builder_add_value(&arguments, is_options ? options : argument);
    }
    return g_variant_builder_end(&arguments);
}

GVariant *croft_forward_pack(const CroftBusRequest *request, GVariant *options, GError **error)
{
    gboolean has_owner = !croft_action_is_a_services(request->method->action);
    g_autofree CroftOwnerRecord *owner =
        has_owner ? croft_records_get_owner(request->host, request->owner.id, error) : NULL;
    g_autoptr(GVariant) held = g_variant_ref_sink(options != NULL ? options : request->options);

    if (has_owner && owner == NULL)
        return NULL;
    return g_variant_new_parsed(
        "{'method': <%s>, 'path': <%s>, 'parameters': %v, 'rights': %v, 'sender': <%s>,"
        " 'mayManage': <%b>}",
        request->method->name, request->path, list_arguments(request->call->parameters, held),
        pack_rights(&request->rights, has_owner ? owner->name : NULL), request->caller->sender,
        may_manage(request));
}

GVariant *croft_forward_unpack(GVariant *result, GError **error)
{
    GVariant *reply = g_variant_lookup_value(result, "reply", G_VARIANT_TYPE_TUPLE);

    if (reply == NULL)
        croft_fail(error, CROFT_ERROR_INTERNAL, "Another host sent a malformed message");
    return reply;
}

/* What GDBus checks for a call on the bus. */
static gboolean has_signature(const char *method, const char *path, GVariant *parameters)
{
    const GDBusInterfaceInfo *const interfaces[] = {&croft_machine1_manager_interface,
                                                    &croft_machine1_fleet_interface,
                                                    &croft_machine1_sandbox_interface};
    gboolean is_sandbox = g_str_has_prefix(path, CROFT_SANDBOXES_PATH "/");
    g_autoptr(GString) type = g_string_new("(");

    if (g_str_equal(method, "Get") || g_str_equal(method, "GetAll"))
        return is_sandbox &&
               g_variant_is_of_type(parameters, G_VARIANT_TYPE(method[3] ? "(s)" : "(ss)"));
    for (gsize i = 0; i < G_N_ELEMENTS(interfaces); i++) {
        const GDBusMethodInfo *info =
            g_dbus_interface_info_lookup_method((GDBusInterfaceInfo *)interfaces[i], method);

        if (info == NULL || is_sandbox != (interfaces[i] == &croft_machine1_sandbox_interface))
            continue;
        for (GDBusArgInfo **argument = info->in_args; *argument != NULL; argument++)
            g_string_append(type, (*argument)->signature);
        g_string_append_c(type, ')');
        return strchr(type->str, 'h') == NULL &&
               g_str_equal(type->str, g_variant_get_type_string(parameters));
    }
    return FALSE;
}

static GVariant *get_options(GVariant *parameters)
{
    GVariant *last = g_variant_get_child_value(parameters, g_variant_n_children(parameters) - 1);

    if (g_variant_is_of_type(last, G_VARIANT_TYPE_VARDICT))
        return last;
    g_variant_unref(last);
    return g_variant_ref_sink(g_variant_new("a{sv}", NULL));
}

GVariant *croft_forward_answer(CroftRemoteCall *remote, GError **error)
{
    GVariant *arguments = remote->arguments;
    const char *name = croft_vardict_text(arguments, "method");
    g_autoptr(GVariant) rights =
        g_variant_lookup_value(arguments, "rights", G_VARIANT_TYPE_VARDICT);
    g_autoptr(GVariant) parameters =
        g_variant_lookup_value(arguments, "parameters", G_VARIANT_TYPE_TUPLE);
    CroftCall call = {
        .parameters = parameters, .uid = (uid_t)-1, .caller_left = remote->caller_left};
    CroftCaller caller = {croft_vardict_text(arguments, "sender"), (uid_t)-1};
    CroftBusRequest request = {
        .host = remote->host,
        .call = &call,
        .method = name != NULL ? croft_bus_find_method(name) : NULL,
        .path = croft_vardict_text(arguments, "path"),
        .origin = remote->origin,
        .caller = &caller,
    };

    if (request.method == NULL || request.path == NULL || rights == NULL || parameters == NULL ||
        caller.sender == NULL || !has_signature(name, request.path, parameters)) {
        croft_fail(error, CROFT_ERROR_METHOD_NOT_ALLOWED,
                   _("Host \"%s\" runs an older Croft, which cannot do this: upgrade it"),
                   croft_cluster_get_name(remote->host));
        return NULL;
    }
    if (!unpack_rights(remote->host, rights, &request.rights, error))
        return NULL;
    caller.granted = request.method->action;
    g_variant_lookup(arguments, "mayManage", "b", &caller.may_manage);
    request.owner = request.rights.owner;
    request.options = get_options(parameters);

    g_autoptr(GVariant) reply = croft_bus_answer(&request, error);
    g_autoptr(GUnixFDList) fds = call.reply_fds;
    g_variant_unref(request.options);
    if (reply == NULL ||
        (fds != NULL && (remote->reply_stream = g_unix_fd_list_get(fds, 0, error)) < 0))
        return NULL;
    return g_variant_new_parsed("{'reply': %v}", reply);
}
