/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What this host is set up for. */
#include "api/methods.h"
#include "common/vardict.h"
#include "machine/bus/methods.h"
#include "machine/image/builder.h"
#include "machine/node/systemd.h"
#include "machine/sandbox/images.h"

static gboolean has_image(GPtrArray *images, const char *pattern)
{
    for (guint i = 0; i < images->len; i++) {
        if (g_pattern_match_simple(pattern, ((const CroftImage *)images->pdata[i])->name))
            return TRUE;
    }
    return FALSE;
}

static gboolean hosts_ports(CroftHost *host)
{
    CroftUnitState state;

    return host->settings.hosted_listen.count + host->settings.hosted_plain_listen.count > 0 &&
           croft_unit_get_state(host, "croft-edge.service", &state, NULL) &&
           state != CROFT_UNIT_INACTIVE && state != CROFT_UNIT_FAILED;
}

GVariant *croft_handle_describe_features(CroftBusRequest *request, GError **error)
{
    g_autoptr(GPtrArray) images = croft_images_find_all(request->host, &request->owner, error);
    GVariantBuilder features = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (images == NULL)
        return NULL;
    croft_vardict_add_flag(&features, "builds", has_image(images, CROFT_BUILDER_IMAGE));
    croft_vardict_add_flag(&features, "code", has_image(images, "code"));
    croft_vardict_add_flag(&features, "desktop",
                           has_image(images, "*desktop*") || has_image(images, "full") ||
                               has_image(images, "full-*"));
    croft_vardict_add_flag(&features, "ports", hosts_ports(request->host));
    return croft_reply_one(g_variant_builder_end(&features));
}
