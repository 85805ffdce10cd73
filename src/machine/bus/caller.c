/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/caller.h"

#include <glib/gi18n.h>
#include <pwd.h>
#include <unistd.h>

#include "machine/base/cache.h"

/* A check costs as much as a create, so a yes is trusted for this long. */
#define AUTHORIZATION_TTL (10 * G_TIME_SPAN_SECOND)
#define POLKIT_ALLOW_INTERACTION 1

static gboolean is_privileged(uid_t uid)
{
    return uid == 0 || uid == geteuid();
}

static gboolean is_user(uid_t uid, const char *name)
{
    static CroftCache users;
    struct passwd entry, *found = NULL;
    char buffer[4096];
    gint64 known = 0;

    if (croft_cache_get(&users, name, &known))
        return known == uid;
    getpwnam_r(name, &entry, buffer, sizeof buffer, &found);
    if (found != NULL)
        croft_cache_put(&users, name, found->pw_uid);
    return found != NULL && found->pw_uid == uid;
}

gboolean croft_action_is_a_services(const char *action)
{
    return g_str_equal(action, CROFT_ACTION_OF_GATEWAY) ||
           g_str_equal(action, CROFT_ACTION_OF_PROXY);
}

gboolean croft_caller_is_gateway(const CroftCaller *caller)
{
    return is_user(caller->uid, CROFT_GATEWAY_USER) ||
           is_user(caller->uid, CROFT_EDGE_GATEWAY_USER) ||
           is_user(caller->uid, CROFT_GUEST_GATEWAY_USER);
}

gboolean croft_caller_check_may_speak(const CroftCaller *caller, const char *gateway,
                                      GError **error)
{
    return is_privileged(caller->uid) || is_user(caller->uid, gateway) ||
           croft_fail(error, CROFT_ERROR_FORBIDDEN,
                      _("Only the gateway that runs as %s may speak for such a caller"), gateway);
}

gboolean croft_caller_speak_for(CroftCaller *caller, GVariant *claim, GError **error)
{
    guint32 uid, pid;

    if (!g_variant_is_of_type(claim, G_VARIANT_TYPE("(uu)")))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"caller\" must be of type (uu)"));
    g_variant_get(claim, "(uu)", &uid, &pid);
    if (pid == 0 && !is_privileged(uid))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN, _("The caller's process is not known"));
    *caller = (CroftCaller){caller->sender, uid, (pid_t)pid};
    return TRUE;
}

static GVariant *describe_subject(const CroftCaller *caller)
{
    if (caller->pid == 0)
        return g_variant_new_parsed("('system-bus-name', {'name': <%s>})", caller->sender);
    /* polkit judges by the user id given here, so a process id that was used again does no harm. */
    return g_variant_new_parsed(
        "('unix-process', {'pid': <%u>, 'start-time': <uint64 0>, 'uid': <%i>})",
        (guint32)caller->pid, (gint32)caller->uid);
}

static gboolean ask_polkit(CroftHost *host, const CroftCaller *caller, const char *action,
                           GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GVariant) reply = g_dbus_connection_call_sync(
        croft_service_bus(host->service), "org.freedesktop.PolicyKit1",
        "/org/freedesktop/PolicyKit1/Authority", "org.freedesktop.PolicyKit1.Authority",
        "CheckAuthorization",
        g_variant_new("(@(sa{sv})sa{ss}us)", describe_subject(caller), action, NULL,
                      caller->interactive ? POLKIT_ALLOW_INTERACTION : 0, ""),
        G_VARIANT_TYPE("((bba{ss}))"), G_DBUS_CALL_FLAGS_NONE, caller->interactive ? G_MAXINT : -1,
        host->exiting, &failure);
    gboolean allowed = FALSE;

    if (reply == NULL) {
        g_dbus_error_strip_remote_error(failure);
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("polkit cannot be asked: %s"),
                          failure->message);
    }
    g_variant_get(reply, "((bba{ss}))", &allowed, NULL, NULL);
    if (allowed)
        return TRUE;
    if (g_str_equal(action, CROFT_ACTION_ADMINISTER))
        return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                          _("This is for an administrator (polkit action %s): run it as root"),
                          action);
    return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                      _("polkit does not allow you %s: members of the group croft have it unless "
                        "a rule says otherwise"),
                      action);
}

gboolean croft_caller_authorize(CroftHost *host, const CroftCaller *caller, const char *action,
                                GError **error)
{
    static CroftCache allowed;
    g_autofree char *key = g_strdup_printf("%u %s", caller->uid, action);

    if (caller->granted != NULL)
        return g_str_equal(action, caller->granted) ||
               (caller->may_manage && g_str_equal(action, CROFT_ACTION_MANAGE)) ||
               croft_fail(error, CROFT_ERROR_FORBIDDEN, _("polkit does not allow you %s"), action);
    if (is_privileged(caller->uid) || croft_cache_is_fresh(&allowed, key))
        return TRUE;
    if (g_str_equal(action, CROFT_ACTION_OF_GATEWAY) && croft_caller_is_gateway(caller))
        return TRUE;
    if (croft_action_is_a_services(action))
        return is_user(caller->uid, action) ||
               croft_fail(error, CROFT_ERROR_FORBIDDEN, _("Only the user %s may call this"),
                          action);
    if (!ask_polkit(host, caller, action, error))
        return FALSE;
    if (!g_str_equal(action, CROFT_ACTION_ADMINISTER))
        croft_cache_refresh(&allowed, key, AUTHORIZATION_TTL);
    return TRUE;
}
