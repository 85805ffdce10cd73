# SPDX-License-Identifier: LGPL-2.1-or-later
# tools/fuzz runs this in its own folder. It stands apart from automake, so that it needs no
# configure run and compiles only the parsers.
top := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))/../..)

CC = $(shell command -v ccache) clang
CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -I. -I$(top)/src -I$(top)/tests -MMD -MP \
	$(shell pkg-config --cflags gio-unix-2.0 libarchive ldns ext2fs nettle sqlite3)
CFLAGS = -O1 -gline-tables-only -fno-omit-frame-pointer -Wall -Werror $(SANITIZE)
SANITIZE = -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
LDLIBS := -Wl,--as-needed $(shell pkg-config --libs gio-unix-2.0 libarchive ldns ext2fs com_err nettle)

objects = $(patsubst %,objects/src/%.o,$(1))
JOB = $(addprefix job/,chain job message qcow2 sparse tar) \
	$(addprefix common/,file json-parse quantity)

fuzz-assignment: $(call objects,channel/assignment)
fuzz-bus: $(call objects,machine/bus/measure)
fuzz-build-log: $(call objects,machine/image/lines)
fuzz-channel: $(call objects,channel/buffer channel/frame channel/record)
fuzz-code: $(call objects,$(addprefix common/,code-execution code-reader json-parse json-write))
fuzz-dns: $(call objects,network/resolver/dns common/range)
fuzz-dockerignore: $(call objects,client/dockerignore)
fuzz-env: $(call objects,client/env-file common/file common/names)
fuzz-image: $(call objects,$(JOB) $(addprefix job/root/,accounts adapt blocks container ext4 \
	kernel layer load root tree volume) $(addprefix job/,cpio device filesystem journal overlay) \
	common/json-write common/names)
fuzz-image-name: $(call objects,common/image-name)
fuzz-item: $(call objects,$(JOB) job/item-stream common/json-write)
fuzz-join-token: $(call objects,cluster/member/token)
fuzz-json: $(call objects,common/json-parse common/json-write gateway/http/params common/options \
	common/signals common/quantity common/names)
fuzz-multipart: $(call objects,gateway/e2b/multipart)
fuzz-redact: $(call objects,machine/account/redact)
fuzz-filter-query: $(call objects,network/filter-query common/range)
fuzz-request: $(call objects,$(addprefix proxy/,http/body http/head http/head-parse \
	hosted/request) common/names)
fuzz-request: LDLIBS += -lhttp_parser
fuzz-settings: $(call objects,$(addprefix common/,settings destinations names paths quantity range \
	sizes))
fuzz-snapshot: $(call objects,$(JOB) job/tasks/import)
fuzz-steps: $(call objects,machine/image/steps-parse gateway/e2b/templates-names common/image-name \
	common/names)
fuzz-tar: $(call objects,agent/files/tar-reader agent/base/failure agent/base/io channel/buffer channel/record)
fuzz-volume: $(call objects,$(addprefix volume/,contents folder fs fuse inode locks replies session sync) \
	$(addprefix common/,database file quantity vardict) channel/buffer channel/record)
fuzz-volume: LDLIBS += -lsqlite3
fuzz-wire: $(call objects,cluster/wire $(addprefix common/,json-parse json-write vardict quantity))

fuzz-%: objects/tests/fuzz/fuzz-%.o objects/tests/fuzz/support.o \
	$(call objects,common/error common/error-foreign common/text)
	$(CC) $(CFLAGS) -o $@ $^ $(LDLIBS)

# The paths that a target's own checks take are not worth exploring.
objects/tests/%.o: SANITIZE = -fsanitize=address

api/limits.h: $(top)/api/limits.yaml $(top)/api/openapi.yaml $(wildcard $(top)/tools/apigen/*.py)
	@mkdir -p $(@D)
	/usr/bin/python3 -B $(top)/tools/apigen $(@F) >$@.tmp && mv $@.tmp $@

objects/%.o: $(top)/%.c $(top)/tests/fuzz/build.mk | api/limits.h
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

.SECONDARY:
-include $(shell find objects -name '*.d' 2>/dev/null)
