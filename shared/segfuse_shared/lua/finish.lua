-- End a job with its result or its failure. False if the job is no longer this attempt's.
local id = args.id
if field(id, 'status') == 'succeeded' and field(id, 'token') == args.token then return true end
if not holds_lease(id, args.token) then
  -- Its blobs may have arrived after their folder was removed.
  if args.folder then trash(field(id, 'id') and args.folder .. '/' .. args.token or args.folder) end
  return false
end
if args.failure then
  fail(id, args.failure)
  return true
end
store_parts(id)
redis.call('HSET', job(id), 'result', args.result, 'extent', args.extent, 'progress', 1)
redis.call('HINCRBY', job(id), 'stored', args.stored)
for name, amount in pairs(args.counts) do redis.call('HINCRBYFLOAT', COUNTS, name, amount) end
end_job(id, 'succeeded')
return true
