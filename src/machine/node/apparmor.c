/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/apparmor.h"

#include "common/names.h"
#include "machine/node/systemd.h"

/* These three are in croft-apparmor too. */
#define SLOT_DIGITS 4
#define SLOT_FORMAT "%04x"
#define UUID_PREFIX "63726f66-7400-8000-8000-00000000"

/* As many as QemuUserCount can be, so that no two of its user ids share one. */
#define N_SLOTS (1 << (4 * SLOT_DIGITS))

static gint loaded[N_SLOTS];

char *croft_slot_make_id(uid_t user)
{
    g_autofree char *random = croft_random_hex(CROFT_ID_LENGTH - SLOT_DIGITS);

    return g_strdup_printf(SLOT_FORMAT "%s", user % N_SLOTS, random);
}

gboolean croft_slot_is_of(const char *machine, uid_t user)
{
    char slot[SLOT_DIGITS + 1];

    g_snprintf(slot, sizeof slot, SLOT_FORMAT, user % N_SLOTS);
    return g_str_has_prefix(machine, slot);
}

gboolean croft_apparmor_is_loaded(uid_t user)
{
    return g_atomic_int_get(&loaded[user % N_SLOTS]);
}

char *croft_apparmor_prepare(CroftHost *host, uid_t user, GError **error)
{
    g_autofree char *unit =
        g_strdup_printf("croft-apparmor@" SLOT_FORMAT ".service", user % N_SLOTS);

    if (!croft_apparmor_is_loaded(user) && !croft_unit_run(host, unit, error))
        return NULL;
    g_atomic_int_set(&loaded[user % N_SLOTS], TRUE);
    return g_strdup_printf(UUID_PREFIX SLOT_FORMAT, user % N_SLOTS);
}

void croft_apparmor_forget(uid_t user)
{
    g_atomic_int_set(&loaded[user % N_SLOTS], FALSE);
}
