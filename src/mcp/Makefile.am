# The protocol and the tools, which both programs serve.
noinst_LIBRARIES += libcroft-mcp.a
libcroft_mcp_a_SOURCES = \
	src/mcp/catalog.c src/mcp/catalog.h \
	src/mcp/host.h \
	src/mcp/image.c src/mcp/image.h \
	src/mcp/progress.c src/mcp/progress.h \
	src/mcp/protocol.c src/mcp/protocol.h \
	src/mcp/server.c src/mcp/server.h \
	src/mcp/text.c src/mcp/text.h \
	src/mcp/tool.c src/mcp/tool.h \
	src/mcp/tools-code.c \
	src/mcp/tools-commands.c \
	src/mcp/tools-desktop.c \
	src/mcp/tools-files.c \
	src/mcp/tools-images.c \
	src/mcp/tools-sandboxes.c \
	src/mcp/tools-volumes.c
MCP_LIBS = libcroft-mcp.a libcroft-scripts.a $(COMMON_LIBS)

croft_SOURCES += \
	src/mcp/handoff.c src/mcp/handoff.h \
	src/mcp/pipes.c src/mcp/pipes.h \
	src/mcp/project.c src/mcp/project.h \
	src/mcp/verb.c
croft_LDADD += $(MCP_LIBS)

croft_gatewayd_LDADD += $(MCP_LIBS)

check_PROGRAMS += tests/unit/test-mcp
tests_unit_test_mcp_LDADD = $(MCP_LIBS) $(TEST_LIBS)

check_PROGRAMS += tests/bus/test-gateway-mcp
tests_bus_test_gateway_mcp_LDADD = $(GATEWAY_TEST_LIBS)
