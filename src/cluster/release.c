/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/release.h"

typedef struct {
    guint64 major, minor;
} Release;

static gboolean parse(const char *version, Release *release)
{
    g_auto(GStrv) parts = g_strsplit(version != NULL ? version : "", ".", 3);

    return g_strv_length(parts) >= 2 &&
           g_ascii_string_to_unsigned(parts[0], 10, 0, G_MAXINT, &release->major, NULL) &&
           g_ascii_string_to_unsigned(parts[1], 10, 0, G_MAXINT, &release->minor, NULL);
}

/* The numbers do not say which release was the last before N.0. */
static gboolean follows(const Release *later, const Release *earlier)
{
    if (later->major == earlier->major)
        return later->minor == earlier->minor || later->minor == earlier->minor + 1;
    return later->major == earlier->major + 1 && later->minor == 0;
}

gboolean croft_releases_are_compatible(const char *one, const char *other)
{
    Release a, b;

    return parse(one, &a) && parse(other, &b) && (follows(&a, &b) || follows(&b, &a));
}
