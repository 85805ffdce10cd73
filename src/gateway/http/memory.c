/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/http/memory.h"

#include <glib/gi18n.h>

#include "gateway/http/params.h"

/* Nearly all requests stay below this, and so never wait. */
#define FREE_BYTES (256 * 1024)
#define STEP_BYTES CROFT_MIB
/* A byte is received, parsed or encoded, put into a message, and sent. */
#define COPIES 5
/* What a control character, as \u0000, adds to that. */
#define ESCAPE_BYTES 5
/* A GVariant with its data, and its slot in a container. */
#define VALUE_BYTES 160
/* A value of JSON is up to four of those, and then is copied. */
#define JSON_VALUE_BYTES 1024
/* A GVariant of up to this size is not worth measuring. */
#define SMALL_VALUE_BYTES 4096

static CroftLimiter *get_limiter(void)
{
    static CroftLimiter *limiter;

    if (g_once_init_enter(&limiter))
        g_once_init_leave(&limiter, croft_limiter_new(CROFT_RESOURCE_BYTES));
    return limiter;
}

static gboolean raise_charge(CroftHttpRequest *request, CroftMemoryUse use, gsize cost,
                             GError **error)
{
    CroftAllocation *allocation = &request->memory;
    gint64 missing = -FREE_BYTES - allocation->amount;

    for (CroftMemoryUse each = 0; each < CROFT_N_MEMORY_USES; each++)
        missing += (gint64)MAX(request->memory_costs[each], each == use ? cost : 0);
    if (missing > 0 && allocation->amount == 0) {
        request->memory_limiter = get_limiter();
        memcpy(allocation->groups, request->groups, sizeof allocation->groups);
    }

    struct pollfd client = {request->outlives_client ? -1 : request->socket,
                            request->hangup_events};
    if (missing > 0 &&
        !croft_limiter_take(request->memory_limiter, allocation, MAX(missing, STEP_BYTES), client))
        /* Clients retry on rate_limited, which is safe only if nothing has changed yet. */
        return croft_fail(
            error, request->has_side_effects ? CROFT_ERROR_LIMIT_REACHED : CROFT_ERROR_RATE_LIMITED,
            _("Too many large requests and answers are under way: send fewer at once, or move "
              "the data as files"));
    request->memory_costs[use] = MAX(request->memory_costs[use], cost);
    return TRUE;
}

gboolean croft_memory_charge(CroftHttpRequest *request, CroftMemoryUse use, gsize size,
                             GError **error)
{
    return raise_charge(request, use, size * COPIES, error);
}

gboolean croft_memory_charge_more(CroftHttpRequest *request, CroftMemoryUse use, gsize size,
                                  GError **error)
{
    return raise_charge(request, use, request->memory_costs[use] + size * COPIES, error);
}

gboolean croft_memory_charge_json(CroftHttpRequest *request, const char *text, gsize size,
                                  GError **error)
{
    gsize values = 1;

    /* Each further value follows one of these. Counting those in strings too does no harm. */
    for (gsize i = 0; i < size; i++)
        values += text[i] == ',' || text[i] == '[' || text[i] == '{';
    return raise_charge(
        request, CROFT_MEMORY_INPUT,
        size * COPIES + MIN(values, CROFT_PARAMS_COMMAND_VALUES_MAX) * JSON_VALUE_BYTES, error);
}

gsize croft_memory_cost_of(GVariant *value)
{
    gsize cost = VALUE_BYTES;

    if (g_variant_is_of_type(value, G_VARIANT_TYPE_STRING) ||
        g_variant_is_of_type(value, G_VARIANT_TYPE_BYTESTRING)) {
        const char *bytes = g_variant_get_data(value);

        for (gsize i = 0, size = g_variant_get_size(value); i < size; i++)
            cost += g_ascii_isprint(bytes[i]) ? COPIES : COPIES + ESCAPE_BYTES;
    } else if (g_variant_is_container(value)) {
        for (gsize i = 0, count = g_variant_n_children(value); i < count; i++) {
            g_autoptr(GVariant) child = g_variant_get_child_value(value, i);

            cost += croft_memory_cost_of(child);
        }
    }
    return cost;
}

gboolean croft_memory_charge_cost(CroftHttpRequest *request, gsize cost, GError **error)
{
    return raise_charge(request, CROFT_MEMORY_OUTPUT, cost, error);
}

gboolean croft_memory_charge_value(CroftHttpRequest *request, GVariant *value, GError **error)
{
    return g_variant_get_size(value) <= SMALL_VALUE_BYTES ||
           croft_memory_charge_cost(request, croft_memory_cost_of(value), error);
}
