-- Extend the lease of an upload, and charge what it has stored so far. False if the lease is lost.
local id, space, owner = args.id, args.space, redis.call('HGET', UPLOADERS, args.id)
if not owner then return false end
redis.call('ZADD', UPLOADING, after(args.seconds), id)
charge(promised(space), id, owner, args.needs[space] - args.stored)
charge(space, id, owner, args.stored)
return true
