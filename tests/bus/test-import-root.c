/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Root tarballs and container images, through croft-snapshotd and its job, checked by e2fsprogs. */
#include <fcntl.h>

#include "common/file.h"
#include "support/snapshotd.h"

/* blob FILE prints a descriptor; oci CONFIG LAYER... writes the layout in the folder "oci". */
#define TOOLS                                                                                      \
    "blob() { mkdir -p oci/blobs/sha256; s=$(sha256sum <$1 | cut -c -64);"                         \
    "  cp $1 oci/blobs/sha256/$s; echo \"{\\\"digest\\\":\\\"sha256:$s\\\"$2}\"; };"               \
    "oci() { echo \"$1\" >config; shift; l=; for f; do l=$l${l:+,}$(blob $f); done;"               \
    "  echo \"{\\\"config\\\":$(blob config),\\\"layers\\\":[$l]}\" >m;"                           \
    "  echo \"{\\\"manifests\\\":[$(blob m)]}\" >oci/index.json; };"                               \
    "mkdir -p r/bin; echo shell >r/bin/sh;"

static void set_up(void)
{
    snapshotd_up();
    croft_test_do(ROOT, "mkdir -p lender/lib/modules/6.1/fs; seq 9 >lender/lib/modules/6.1/fs/a.ko;"
                        "cd image; mkfs.ext4 -qF -d ../lender disk.raw; tar cf ../image.tar *");
    snapshotd_import_image("base", "image.tar");
}

/* The script makes in.tar. Leaves the image's files in "got", and what its disk holds in "out". */
static void import(const char *script, const char *options)
{
    g_autoptr(GError) error = NULL;

    croft_test_do(ROOT, "rm -rf w; mkdir w; cd w; " TOOLS "%s", script);

    croft_autofd int archive = croft_test_open(ROOT, "w/in.tar", O_RDONLY);
    g_autoptr(GVariant) image = snapshotd_try(
        &error, archive, "ImportImage", "('new', @h 0, %@a{sv})", g_variant_new_parsed(options));
    croft_assert_ok(image, error);

    const char *id = croft_vardict_text(image, "id");
    g_autoptr(GVariant) files = snapshotd_call("GetBootFiles", "(%s,)", id);
    g_autoptr(GVariant) kernel = g_variant_get_child_value(files, 0);
    g_autofree char *folder = g_path_get_dirname(g_variant_get_string(kernel, NULL));
    croft_test_do(ROOT,
                  "cd w; mkdir got out; ln -s %s/kernel %s/modules.cpio got; qemu-img convert %s "
                  "got/disk.raw;"
                  "e2fsck -fn got/disk.raw; debugfs -R 'rdump / out' got/disk.raw 2>/dev/null",
                  folder, folder, snapshotd_chain(id));
}

#define NO_OPTIONS "@a{sv} {}"
#define assert_in(expected, script) croft_assert_prints(expected, ROOT, "cd w; %s", script)

START_TEST(a_root_keeps_its_files_whatever_their_names_and_kinds)
{
    import(
        "mkdir -p r/d/many; cd r/d; seq 200000 >big; ln big same; : >empty; mkfifo ../pipe;"
        "printf a >sparse; truncate -s 9M sparse; printf b >>sparse; truncate -s 20M sparse;"
        "ln -s big short; ln -s $(seq -s / 50) long; (cd many; seq -f file-%g 900 | xargs touch);"
        "echo 1 >\"$(printf 'e\\314\\201')\"; echo 2 >\"$(printf '\\303\\251')\";"
        "echo 3 >\"$(printf '\\377\\nx')\"; echo 4 >.wh.kept; echo 5 >$(printf %0255d 0);"
        "chmod 4751 big; touch -d @1234567890 big; cd ../..;"
        "tar -C r -cS --format=pax --owner=70000 --group=5 . | zstd >in.tar",
        NO_OPTIONS);
    assert_in("", "diff -r --no-dereference r/d out/d");
    assert_in(
        "Mode: 04751 User: 70000 Group: 5 Links: 2 mtime: 0x499602d2 Type: FIFO",
        "{ debugfs -R 'stat d/big' got/disk.raw | grep -oE '(Mode|User|Group|Links|mtime): +\\w+';"
        "debugfs -R 'stat pipe' got/disk.raw | grep -o 'Type: FIFO'; } 2>/dev/null | xargs");
    assert_in("root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n"
              "CROFT_IMAGE_USER=\"root\"",
              "cat out/etc/passwd; grep ^C out/etc/croft/image.env");
    assert_in("", "cmp got/kernel ../image/kernel; cmp got/modules.cpio ../image/modules.cpio;"
                  "diff -r ../lender/lib out/lib");
}
END_TEST

START_TEST(a_root_keeps_devices_and_capabilities)
{
    import("tar -C r -cf in.tar --format=pax --pax-option=SCHILY.xattr.security.capability:=cap,"
           "SCHILY.xattr.user.note:=hi,SCHILY.xattr.trusted.overlay.opaque:=y bin/sh;"
           "tar -rf in.tar -C / dev/null",
           NO_OPTIONS);
    assert_in("01:03 security.capability user.note",
              "for f in bin/sh dev/null; do debugfs -R \"stat $f\" got/disk.raw 2>/dev/null; done |"
              "grep -oE '(security|user|trusted)[.][a-z]+|01:03 ' | sort -u | xargs");
}
END_TEST

#define LAYERS                                                                                     \
    "mkdir -p r/etc r/usr/lib r/old 2/etc 2/lib 2/old; ln -s /usr/lib r/lib; touch r/old/a "       \
    "r/gone;"                                                                                      \
    "printf 'root:x:0:0::/root:/bin/sh\\nnode:x:1000:1000::/n:/bin/sh' >r/etc/passwd;"             \
    "echo staff:x:50: >r/etc/group; echo 'root:!:1::::::' >r/etc/shadow; tar -C r -cf 1.tar .;"    \
    "touch 2/old/.wh..wh..opq 2/old/b 2/.wh.gone 2/lib/new;"                                       \
    "tar -C 2 -czf 2.tar old .wh.gone lib/new;"

START_TEST(an_oci_image_is_stacked_and_its_configuration_kept)
{
    import(LAYERS "oci '{\"config\":{\"User\":\"node:staff\",\"WorkingDir\":\"/srv/my app\","
                  "\"Env\":[\"A=$(x) \\\"`\",\"a.b=1\",\"PATH=/p\"]}}' 1.tar 2.tar;"
                  "arm='{\"digest\":\"sha256:0\",\"platform\":{\"architecture\":\"arm64\"}}';"
                  "ours=$(blob m ',\"platform\":{\"os\":\"linux\",\"architecture\":\"amd64\"}');"
                  "echo \"{\\\"manifests\\\":[$arm,$ours]}\" >list;"
                  "echo \"{\\\"manifests\\\":[$(blob list),$(blob list)]}\" >oci/index.json;"
                  "tar -C oci -cJf in.tar .",
           NO_OPTIONS);
    assert_in("b modules new my app",
              "cd out; test ! -e gone; echo $(ls -A old; ls usr/lib; ls srv)");
    assert_in("$(x) \"`|/p|node|/srv/my app",
              ". out/etc/croft/image.env; echo \"$A|$PATH|$CROFT_IMAGE_USER|$CROFT_IMAGE_FOLDER\"");
    assert_in("node:x:1000:50::/n:/bin/sh\nuser:x:1001:1001::/home/user:/bin/sh\nroot:*\nuser:*",
              "tail -n 2 out/etc/passwd; cut -d: -f-2 out/etc/shadow");
}
END_TEST

START_TEST(what_docker_saved_may_link_layers_and_run_as_a_number)
{
    import(LAYERS
           "mkdir -p s/a s/b s/c; mv 1.tar s/a/layer.tar; mv 2.tar s/b/layer.tar;"
           "ln -s ../b/layer.tar s/c/layer.tar; echo '{\"config\":{\"User\":\"77\"}}' >s/c.json;"
           "echo '[{\"Config\":\"c.json\",\"Layers\":[\"a/layer.tar\",\"c/layer.tar\"]}]'"
           " >s/manifest.json; cd s; tar -cf ../in.tar *",
           NO_OPTIONS);
    assert_in("b\nuser77:x:77:0::/home/user77:/bin/sh\nCROFT_IMAGE_USER=\"user77\"",
              "ls out/old; tail -qn 1 out/etc/passwd out/etc/croft/image.env");
}
END_TEST

/* form NAME ARCHITECTURE [VARIANT] prints a descriptor that states no platform. */
#define FORMS                                                                                      \
    "mkdir oci; tar -C r -cf 1.tar .;"                                                             \
    "form() { oci "                                                                                \
    "'{\"architecture\":\"'$2'\",\"variant\":\"'${3-}'\",\"config\":{\"Env\":[\"FORM='$1'\"]}}' "  \
    "1.tar;"                                                                                       \
    "  blob m \"${platform-}\"; };"                                                                \
    "list() { echo '{\"manifests\":['$(echo $* | tr ' ' ,)']}'; };"

START_TEST(of_several_platforms_and_variants_the_plainest_amd64_is_chosen)
{
    static const char *const scripts[] = {
        FORMS
        "all=\"$(form arm arm64) $(form new amd64 v3) $(form ours amd64) $(form mid amd64 v2)\";"
        "list $all >oci/index.json; tar -C oci -cf in.tar .",
        /* Only the list says the variant; one form was left out, and one is an attestation. */
        FORMS
        "all=$(platform=',\"platform\":{\"variant\":\"v2\"}'; form mid amd64);"
        "echo '{\"config\":{},\"layers\":[{\"mediaType\":\"application/vnd.in-toto+json\"}]}' "
        ">note;"
        "list $all '{\"digest\":\"sha256:0\"}' $(blob note) $(form ours amd64 v1) $(form twin "
        "amd64) >inner;"
        "list $(blob inner) >oci/index.json; tar -C oci -cf in.tar .",
        FORMS
        "form arm arm64; mv config a; form ours amd64; mv config b;"
        "echo '[{\"Config\":\"a\"},{\"Config\":\"b\",\"Layers\":[\"1.tar\"]}]' >manifest.json;"
        "tar -cf in.tar manifest.json a b 1.tar",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(scripts); i++) {
        import(scripts[i], NO_OPTIONS);
        assert_in("ours", ". out/etc/croft/image.env; echo $FORM");
    }
}
END_TEST

#define KERNEL                                                                                     \
    "mkdir -p r/boot r/etc r/lib/systemd r/lib/modules/6.9 r/lib/modules/6.10/k; cd r;"            \
    "touch .dockerenv lib/systemd/systemd lib/modules/6.9/modules.dep; echo LABEL=x >etc/fstab;"   \
    "echo old >boot/vmlinuz-6.9; echo new >boot/vmlinuz-6.10; cd lib/modules/6.10;"                \
    "printf 'k/%s.ko\\n' ext4 virtio_console virtio_net >modules.builtin;"                         \
    "echo ring | xz >k/ring.ko.xz; echo pci | zstd >k/virtio_pci.ko.zst; echo blk "                \
    ">k/virtio-blk.ko;"                                                                            \
    "printf '%s\\n' 'k/virtio-blk.ko: k/ring.ko.xz' 'k/virtio_pci.ko.zst: k/ring.ko.xz' "          \
    ">modules.dep;"                                                                                \
    "cd ../../../..;"

START_TEST(a_kernel_of_its_own_is_used_unless_another_is_named)
{
    import(KERNEL "tar -C r -cf in.tar .", NO_OPTIONS);
    assert_in("new ring pci blk /dev/null",
              "test ! -s out/etc/fstab -a ! -e out/.dockerenv; cpio -i --quiet <got/modules.cpio;"
              "echo $(cat got/kernel modules/*; readlink out/etc/systemd/system/getty.target)");
    import(KERNEL "tar -C r -cf in.tar .", "{'kernel': <'base'>}");
    assert_in("", "cmp got/kernel ../image/kernel");
}
END_TEST

START_TEST(bad_archives_are_refused_and_leave_nothing)
{
    static const char *const cases[][2] = {
        {"tar -cf in.tar r", "not a root with a /bin/sh"},
        {"tar -C r -cPf in.tar --transform s,^,../, bin", "has .. in it"},
        {"ln -s a a; tar -cf in.tar a; tar -C r -rf in.tar --transform s,^,a/, bin", "many links"},
        {"touch a; tar -cf in.tar a; tar -C r -rf in.tar --transform s,^,a/, bin", "not a folder"},
        {"tar -C r -cf in.tar --transform s,^,$(seq -s / 300)/, bin", "256 folders deep"},
        {"tar -C r -cf in.tar --transform s,^,$(printf %0256d 0), bin", "more than 255 bytes"},
        {"touch a; ln a b; tar -cf in.tar a b; tar --delete -f in.tar a", "hard link"},
        {"truncate -s 300G r/huge; tar -C r -cSf in.tar .", "more than 256 GiB"},
        {"seq 99999 >r/a; tar -C r -cz . | head -c 9000 >in.tar", "cut short"},
        {"oci '{}' $(yes r/bin/sh | head -n 257); tar -C oci -cf in.tar .", "256 layers"},
        {"oci '{\"rootfs\":{\"diff_ids\":[\"md5:0\"]}}' r/bin/sh; tar -C oci -cf in.tar .",
         "diff id for each"},
        {"oci '[[' r/bin/sh; tar -C oci -cf in.tar .", "not the JSON"},
        {"oci '{}' r/bin/sh; tar -C oci -cf in.tar .", "not a tar file"},
        {"oci '{\"architecture\":\"arm64\"}' r/bin/sh; tar -C oci -cf in.tar .", "linux/amd64"},
        {"oci '{}' r/bin/sh; sed -i s/shell/other/ oci/blobs/*/*; tar -C oci -cf in.tar .",
         "checksum is wrong"},
        {LAYERS "oci '{\"config\":{\"User\":\"x\"}}' 1.tar; tar -C oci -cf in.tar .",
         "no such user"},
        {"echo '[{\"Config\":\"a\"},{\"Config\":\"b\"}]' >manifest.json; echo {} | tee a >b;"
         "tar -cf in.tar manifest.json a b",
         "holds 2 images"},
        {FORMS "list $(form a amd64) $(form b amd64) >oci/index.json; tar -C oci -cf in.tar .",
         "holds 2 images"},
        {FORMS "list '{\"digest\":\"sha256:0\"}' >oci/index.json; tar -C oci -cf in.tar .",
         "is not in it"},
        {FORMS "one=$(form a amd64); list $(yes $one | head -n 257) >oci/index.json; tar -C oci "
               "-cf in.tar .",
         "more than 256 images"},
        {"echo '[{\"Config\":\"/etc/passwd\"}]' >manifest.json; tar -cf in.tar manifest.json",
         "is not in it"},
        {KERNEL "rm r/lib/modules/*/modules.builtin; tar -C r -cf in.tar .", "--kernel base"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        croft_test_do(ROOT, "rm -rf w; mkdir w; cd w; " TOOLS "%s", cases[i][0]);

        croft_autofd int archive = croft_test_open(ROOT, "w/in.tar", O_RDONLY);
        snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, cases[i][1], archive, "ImportImage",
                                 "('bad', @h 0, @a{sv} {})");
        snapshotd_wait_for_items(1);
    }
}
END_TEST

START_TEST(a_root_without_a_kernel_needs_an_image_that_has_one)
{
    croft_test_do(ROOT, TOOLS "tar -C r -cf in.tar .");
    snapshotd_do("RemoveImage", "('base',)");

    croft_autofd int archive = croft_test_open(ROOT, "in.tar", O_RDONLY);
    snapshotd_assert_refuses(CROFT_ERROR_NOT_FOUND, "no image \"base\"", archive, "ImportImage",
                             "('new', @h 0, {'kernel': <'base'>})");
    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "image build base", archive,
                             "ImportImage", "('new', @h 0, @a{sv} {})");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, snapshotd_down,
                             a_root_keeps_its_files_whatever_their_names_and_kinds,
                             a_root_keeps_devices_and_capabilities,
                             an_oci_image_is_stacked_and_its_configuration_kept,
                             what_docker_saved_may_link_layers_and_run_as_a_number,
                             of_several_platforms_and_variants_the_plainest_amd64_is_chosen,
                             a_kernel_of_its_own_is_used_unless_another_is_named,
                             bad_archives_are_refused_and_leave_nothing,
                             a_root_without_a_kernel_needs_an_image_that_has_one)
