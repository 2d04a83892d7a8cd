-- Extend a lease, and store the attempt's news. False if the lease is lost.
if not holds_lease(args.id, args.token) then return false end
redis.call('ZADD', RUNNING, after(args.lease), args.id)
local id = job_of(args.id)
store_parts(id)
if args.stage then
  redis.call('HSET', job(id), 'stage', args.stage, 'progress', args.progress)
  announce(id)
end
return true
