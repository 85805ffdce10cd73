-- SPDX-License-Identifier: LGPL-2.1-or-later
-- Asks croft-networkd whether the name in txn.name is allowed. See filter-query.h and filter.c.

-- Long enough for croft-networkd to restart.
local TIMEOUT_SECONDS = 5
local PAUSE_MS = 200
local NAME_BYTES_MAX = 300

local function ask(query)
    local link = core.tcp()
    link:settimeout(TIMEOUT_SECONDS)
    local answer = link:connect("abns@croft-filter") and link:send(query) and link:receive("*l")
    link:close()
    return answer
end

core.register_action("ask", { "tcp-req", "http-req" }, function(txn)
    local name = txn:get_var("txn.name") or ""
    if #name > NAME_BYTES_MAX or name:find("[^!-~]") then
        name = ""
    end

    local query = string.format("%s %s %d %s\n", txn.f:src(), txn.f:dst(), txn.f:dst_port(), name)
    local deadline = core.now().sec + TIMEOUT_SECONDS
    while core.now().sec < deadline do
        local answer = ask(query)
        if answer == "allowed" or answer == "refused" then
            txn:set_var("txn.answer", answer)
            return
        end
        core.msleep(PAUSE_MS)
    end
end)
