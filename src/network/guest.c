/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/guest.h"

#include <glib/gstdio.h>

#include "common/names.h"
#include "common/paths.h"

#define RECORDS CROFT_RUN_DIR "/network"
#define SLEEPER "sleeper-"
#define REMOTE "remote-"
#define RECORD_VERSION 1
/* The version, the policy, and each grant's address, mark and end. */
#define RECORD_TYPE "(ua{sv}a(sux))"

char *croft_network_guest_name_sleeper(const char *sandbox)
{
    return g_strconcat(SLEEPER, sandbox, NULL);
}

char *croft_network_guest_name_remote(guint32 address_index)
{
    return g_strdup_printf(REMOTE "%u", address_index);
}

CroftNetworkGuest *croft_network_guest_new(const char *machine, CroftPolicy *policy)
{
    CroftNetworkGuest *guest = g_new0(CroftNetworkGuest, 1);

    guest->machine = g_strdup(machine);
    guest->tap = croft_id_is_valid(machine) ? croft_network_tap_name(machine) : NULL;
    guest->since = g_get_monotonic_time();
    guest->policy = policy;
    guest->grants = g_array_new(FALSE, FALSE, sizeof(CroftAddressGrant));
    return guest;
}

void croft_network_guest_free(CroftNetworkGuest *guest)
{
    g_free(guest->machine);
    g_free(guest->tap);
    croft_policy_free(guest->policy);
    g_array_unref(guest->grants);
    g_clear_pointer(&guest->enforced, g_hash_table_unref);
    g_free(guest);
}

void croft_network_guest_set_policy(CroftNetworkGuest *guest, CroftPolicy *policy)
{
    croft_policy_free(guest->policy);
    guest->policy = policy;
    for (guint i = guest->grants->len; i-- > 0;) {
        if (!croft_policy_has_mark(policy, g_array_index(guest->grants, CroftAddressGrant, i).mark))
            g_array_remove_index(guest->grants, i);
    }
}

gboolean croft_network_guest_grant(CroftNetworkGuest *guest, const CroftRange *address,
                                   guint32 mark, gint64 now)
{
    CroftAddressGrant grant = {*address, mark, now + CROFT_GRANT_LIFE};
    gboolean is_new = TRUE;

    for (guint i = 0; is_new && i < guest->grants->len; i++) {
        const CroftAddressGrant *other = &g_array_index(guest->grants, CroftAddressGrant, i);

        is_new = other->mark != mark || !croft_range_equal(&other->address, address);
        if (!is_new)
            g_array_remove_index(guest->grants, i);
    }
    if (guest->grants->len == CROFT_GRANTS_MAX)
        g_array_remove_index(guest->grants, 0);
    g_array_append_val(guest->grants, grant);
    return is_new;
}

gboolean croft_network_guest_expire(CroftNetworkGuest *guest, gint64 now)
{
    guint over = 0;

    while (over < guest->grants->len &&
           g_array_index(guest->grants, CroftAddressGrant, over).expires <= now)
        over++;
    if (over > 0)
        g_array_remove_range(guest->grants, 0, over);
    return over > 0;
}

gboolean croft_network_guest_save(const CroftNetworkGuest *guest, GError **error)
{
    g_autofree char *path = croft_path(RECORDS "/%s", guest->machine);
    GVariantBuilder grants = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sux)"));

    for (guint i = 0; i < guest->grants->len; i++) {
        const CroftAddressGrant *grant = &g_array_index(guest->grants, CroftAddressGrant, i);
        g_autofree char *address = croft_range_format(&grant->address);

        g_variant_builder_add(&grants, "(sux)", address, grant->mark, grant->expires);
    }

    g_autoptr(GVariant) record = g_variant_ref_sink(
        g_variant_new("(u@a{sv}a(sux))", RECORD_VERSION, guest->policy->source, &grants));
    return g_file_set_contents_full(path, g_variant_get_data(record),
                                    (gssize)g_variant_get_size(record),
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

CroftNetworkGuest *croft_network_guest_load(const char *machine, const CroftSettings *settings,
                                            GError **error)
{
    g_autofree char *path = croft_path(RECORDS "/%s", machine);
    g_autoptr(GVariant) source = NULL;
    g_autoptr(GVariantIter) grants = NULL;
    const char *address;
    CroftAddressGrant grant;
    guint32 version;
    char *bytes;
    gsize length;

    if (!g_file_get_contents(path, &bytes, &length, error))
        return NULL;

    g_autoptr(GVariant) record = g_variant_ref_sink(
        g_variant_new_from_data(G_VARIANT_TYPE(RECORD_TYPE), bytes, length, FALSE, g_free, bytes));
    g_variant_get(record, "(u@a{sv}a(sux))", &version, &source, &grants);
    if (version != RECORD_VERSION) {
        croft_fail(error, CROFT_ERROR_INTERNAL, "%s is damaged, or of another version", path);
        return NULL;
    }

    CroftPolicy *policy = croft_policy_parse(source, settings, error);
    if (policy == NULL)
        return NULL;

    CroftNetworkGuest *guest = croft_network_guest_new(machine, policy);
    while (g_variant_iter_next(grants, "(&sux)", &address, &grant.mark, &grant.expires)) {
        if (guest->grants->len < CROFT_GRANTS_MAX && croft_policy_has_mark(policy, grant.mark) &&
            croft_range_parse(address, &grant.address, NULL))
            g_array_append_val(guest->grants, grant);
    }
    return guest;
}

void croft_network_guest_remove_record(const char *machine)
{
    g_autofree char *path = croft_path(RECORDS "/%s", machine);

    g_unlink(path);
}

GStrv croft_network_guest_list_records(void)
{
    g_autofree char *path = croft_path(RECORDS);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    g_autoptr(GStrvBuilder) machines = g_strv_builder_new();
    const char *name;

    while (folder != NULL && (name = g_dir_read_name(folder)) != NULL) {
        if (croft_id_is_valid(g_str_has_prefix(name, SLEEPER) ? name + strlen(SLEEPER) : name) ||
            (g_str_has_prefix(name, REMOTE) && strchr(name, '.') == NULL))
            g_strv_builder_add(machines, name);
        else if (strchr(name, '.') != NULL) /* A write that was cut short. */
            croft_network_guest_remove_record(name);
    }
    return g_strv_builder_end(machines);
}
