/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Adds the fields of a guest's record to an a{sv}, in the API's types. */
#pragma once

#include "channel/stream.h"

void croft_record_json_add_result(GVariantBuilder *object, const CroftRecord *end);
void croft_record_json_add_number(GVariantBuilder *object, const CroftRecord *record,
                                  const char *name);
/* Nothing, if the record lacks it. */
void croft_record_json_add_text(GVariantBuilder *object, const CroftRecord *record,
                                const char *name);
void croft_record_json_add_time(GVariantBuilder *object, const CroftRecord *record,
                                const char *name);
