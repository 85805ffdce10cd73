/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What libvirt is told of a machine, tried on its test driver. */
#include <libxml/xpath.h>

#include "common/names.h"
#include "common/quantity.h"
#include "machine/base/size-request.h"
#include "machine/node/apparmor.h"
#include "machine/node/domain-xml.h"
#include "machine/node/hypervisor.h"
#include "support/suite.h"

#define AWKWARD "/a <b> & \"c\",share=on"
#define MACHINE "0123456789abcdef0123"

static const char *const disks[] = {AWKWARD "/own", "/template", "/image", NULL};
static const CroftDomain clone_of_template = {
    .machine = MACHINE,
    .size = {2, CROFT_GIB, 10 * CROFT_GIB},
    .layout = CROFT_LAYOUT_PLAIN,
    .user = 20001,
    .disks = disks,
    .channel = "/channel",
    .console = "/console",
    .incoming = TRUE,
    .ram = AWKWARD "/ram",
};

static void assert_xpath(const CroftDomain *domain, const char *path, const char *expected)
{
    g_autofree char *xml = croft_domain_xml(domain);
    xmlDoc *document = xmlParseDoc(BAD_CAST xml);

    ck_assert_ptr_nonnull(document);
    xmlXPathContext *context = xmlXPathNewContext(document);
    xmlXPathObject *result = xmlXPathEval(BAD_CAST path, context);
    xmlChar *text = xmlXPathCastToString(result);

    ck_assert_str_eq((const char *)text, expected);
    xmlFree(text);
    xmlXPathFreeObject(result);
    xmlXPathFreeContext(context);
    xmlFreeDoc(document);
}

#define RAM_OPTION "//@value[starts-with(., 'memory-backend-file')]"

START_TEST(paths_stay_text_in_xml_and_in_qemu_options)
{
    assert_xpath(&clone_of_template, "//disk/source/@file", AWKWARD "/own");
    assert_xpath(&clone_of_template, "substring-after(" RAM_OPTION ", 'mem-path=')",
                 "/a <b> & \"c\",,share=on/ram,size=1073741824,share=off");
}
END_TEST

START_TEST(no_format_is_probed_and_no_shared_file_is_given_away)
{
    assert_xpath(&clone_of_template,
                 "concat(//driver/@type, ' ', (//format)[1]/@type, ' ', (//format)[2]/@type)",
                 "qcow2 qcow2 raw");
    assert_xpath(&clone_of_template, "count(//backingStore[not(*)])", "1");
    assert_xpath(&clone_of_template, "count(//source[not(seclabel/@relabel = 'no')])", "0");
    assert_xpath(&clone_of_template, "/domain/seclabel/label", "+20001:kvm");
}
END_TEST

START_TEST(memory_keeps_the_devices_that_it_booted_with)
{
    CroftDomain domain = clone_of_template;

    domain.kvm = TRUE;
    assert_xpath(&domain, "concat(//memballoon/@model, count(//pmu))", "none0");
    assert_xpath(&domain, "count(//*[@name = 'CROFT_NO_COUNTERS'])", "0");
    domain.layout = CROFT_LAYOUT_BALLOON;
    assert_xpath(&domain, "concat(//memballoon/@freePageReporting, //pmu/@state)", "onoff");
    assert_xpath(&domain, "count(//*[@name = 'CROFT_NO_COUNTERS'])", "1");
    assert_xpath(&domain, "//interface/driver/@name", "qemu");
}
END_TEST

START_TEST(a_profile_is_named_by_the_domains_uuid)
{
    CroftDomain domain = clone_of_template;

    assert_xpath(&domain, "count(//uuid | //seclabel[@model = 'apparmor'])", "0");
    domain.profile_uuid = "1234";
    assert_xpath(&domain, "concat(//uuid, ' ', //seclabel[@model = 'apparmor']/label)",
                 "1234 libvirt-1234");
}
END_TEST

START_TEST(a_slot_is_one_user_ids_alone)
{
    g_autofree char *id = croft_slot_make_id(1900000000);

    ck_assert(croft_id_is_valid(id));
    ck_assert(croft_slot_is_of(id, 1900000000));
    for (uid_t other = 1900000001; other < 1900000000 + 65536; other++)
        ck_assert(!croft_slot_is_of(id, other));
}
END_TEST

START_TEST(nesting_is_offered_only_when_allowed)
{
    CroftDomain domain = clone_of_template;

    domain.kernel = domain.initrd = "/file";
    /* An emulated processor stays as saved memory knows it. */
    assert_xpath(&domain, "count(//feature[@name = 'svm' or @name = 'vmx'])", "0");
    domain.kvm = TRUE;
    assert_xpath(&domain, "concat(//feature[1]/@name, //feature[2]/@name)", "vmxsvm");
    assert_xpath(&domain, "count(//feature[@policy = 'disable'])", "2");
    assert_xpath(&domain, "contains(//cmdline, 'kvm')", "false");
    domain.nesting = "vmx";
    assert_xpath(&domain, "count(//feature)", "0");
    assert_xpath(&domain, "substring-after(//cmdline, 'modules_load=')", "kvm_intel");
}
END_TEST

START_TEST(an_emulated_guest_with_room_for_a_browser_keeps_more_translations)
{
    CroftDomain domain = clone_of_template;

    assert_xpath(&domain, "//tb-cache", "64");
    domain.size.memory = 2 * CROFT_GIB;
    assert_xpath(&domain, "//tb-cache", "256");
    domain.kvm = TRUE;
    assert_xpath(&domain, "count(//tcg)", "0");
}
END_TEST

START_TEST(libvirts_answers_become_our_errors)
{
    CroftHypervisor *hypervisor = croft_hypervisor_new("test:///default", NULL, NULL);
    g_autoptr(GError) error = NULL;

    ck_assert(!croft_hypervisor_set_running(hypervisor, MACHINE, TRUE, &error));
    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "libvirt: ");
    croft_assert_ok(croft_hypervisor_destroy(hypervisor, MACHINE, &error), error);
    ck_assert(!croft_hypervisor_create(hypervisor, "<domain", &error));
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "libvirt: ");
    croft_hypervisor_free(hypervisor);
}
END_TEST

START_TEST(numbers_go_over_a_named_size_in_whole_mib)
{
    CroftSizeRequest request = {"small", {.memory = CROFT_GIB + 1}};
    CroftSize size = {1, CROFT_GIB, 10 * CROFT_GIB};
    g_autoptr(GError) error = NULL;

    croft_assert_ok(croft_size_request_apply(&request, size.disk, &size, &error), error);
    ck_assert(croft_size_equal(&size, &(CroftSize){2, CROFT_GIB + CROFT_MIB, 20 * CROFT_GIB}));
    request.name = "tiny";
    ck_assert(!croft_size_request_apply(&request, size.disk, &size, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "cannot shrink");
}
END_TEST

CROFT_TEST_MAIN(paths_stay_text_in_xml_and_in_qemu_options,
                no_format_is_probed_and_no_shared_file_is_given_away,
                memory_keeps_the_devices_that_it_booted_with,
                a_profile_is_named_by_the_domains_uuid, a_slot_is_one_user_ids_alone,
                nesting_is_offered_only_when_allowed,
                an_emulated_guest_with_room_for_a_browser_keeps_more_translations,
                libvirts_answers_become_our_errors, numbers_go_over_a_named_size_in_whole_mib)
