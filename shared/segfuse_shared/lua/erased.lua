-- Record any count of removals that a rewrite of the append-only file has erased. Returns the
-- present count, unless it is erased. What was removed before counting began needs a rewrite too.
if args.removals then redis.call('SET', 'segfuse:erased', args.removals) end
local removals = number(redis.call('GET', REMOVALS))
return tonumber(redis.call('GET', 'segfuse:erased') or -1) < removals and removals
