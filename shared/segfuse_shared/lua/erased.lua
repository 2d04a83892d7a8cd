-- Record that a rewrite of the append-only file has erased so many removals. Returns how many are
-- left. At first there is one, for whatever was removed before they were counted.
redis.call('SET', UNERASED, 1, 'NX')
local left = number(redis.call('GET', UNERASED))
if args.count > 0 and args.count <= left then return redis.call('DECRBY', UNERASED, args.count) end
return left
