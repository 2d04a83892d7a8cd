-- Extend a lease, and store the attempt's news. False if the job is no longer this attempt's.
local id = args.id
if not holds_lease(id, args.token) then return false end
redis.call('ZADD', RUNNING, after(args.lease), id)
store_parts(id)
if args.stage then
  redis.call('HSET', job(id), 'stage', args.stage, 'progress', args.progress)
  announce(id)
end
return true
